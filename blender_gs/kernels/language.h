// The few things that C++ and Slang spell differently. docs/kernels.md describes the language that they share.
#pragma once

#ifdef __SLANG__
#define IN(Type) Type
#define INOUT(Type) inout Type
#define IN_ARRAY(Type, name, count) Type name[count]
#define INOUT_ARRAY(Type, name, count) inout Type name[count]
#define MUTATING [mutating]
#else
#define IN(Type) const Type&
#define INOUT(Type) Type&
#define IN_ARRAY(Type, name, count) const Type (&name)[count]
#define INOUT_ARRAY(Type, name, count) Type (&name)[count]
#define MUTATING
#endif
