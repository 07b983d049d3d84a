// The few things that C++ and Slang spell differently. docs/developers/kernels.md describes the language that they share.
#pragma once

#ifdef __SLANG__
#define IN(Type) Type
#define INOUT(Type) inout Type
#define IN_ARRAY(Type, name, count) Type name[count]
#define INOUT_ARRAY(Type, name, count) inout Type name[count]
#define MUTATING [mutating]
#define READ_ONLY
#define STATIC_CONSTANT static const
#define CONSTANT_FUNCTION
#define SIZED(Count) __generic<let Count : int>
// A shader needs only one of each kind, and its back end defines that type by the parameter's name.
#define GENERIC(parameter)
// A shader compiler may assume that there is no NaN, and so turn a comparison round.
#define UNLESS_NAN(value, comparison) ((comparison) && !is_nan(value))
#else
#define IN(Type) const Type&
#define INOUT(Type) Type&
#define IN_ARRAY(Type, name, count) const Type (&name)[count]
#define INOUT_ARRAY(Type, name, count) Type (&name)[count]
#define MUTATING
#define READ_ONLY const
#define STATIC_CONSTANT static constexpr
#define CONSTANT_FUNCTION INLINE constexpr
#define SIZED(Count) template <int Count>
#define GENERIC(parameter) template <parameter>
#define UNLESS_NAN(value, comparison) (comparison)
#endif
