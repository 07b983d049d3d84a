// The job's memory. A shader has no pointers: each of the job's addresses is a binding with the field's name, and
// the field says where in that binding its memory starts. A kernel keeps only the bindings that it uses.
#pragma once

RWStructuredBuffer<uint> parameters_binding, moments_binding, photo_binding, mask_binding;
RWStructuredBuffer<float> statistics_binding, gradients_binding, image_binding, image_gradient_binding;
RWStructuredBuffer<float> coverage_gradient_binding, depth_binding, limit_binding, inverse_depth_binding;
RWStructuredBuffer<Atomic<uint>> status_binding;

#define DEFINE_POINTER(field, Value)                                                                 \
    bool is_given(field##_place place) { return place.start != 0xFFFFFFFFu; }                        \
    field##_place operator+(field##_place place, uint offset) { return {place.start + offset}; }     \
    Value load(field##_place place) { return field##_binding[place.start]; }                         \
    void store(field##_place place, Value value) { field##_binding[place.start] = value; }

#define DEFINE_BYTE_POINTER(field)                                                                   \
    bool is_given(field##_place place) { return place.start != 0xFFFFFFFFu; }                        \
    field##_place operator+(field##_place place, uint offset) { return {place.start + offset}; }     \
    float load(field##_place place) { return float(field##_binding[place.start / 4] >> place.start % 4 * 8 & 0xFFu); }

DEFINE_POINTER(parameters, uint)
DEFINE_POINTER(moments, uint)
DEFINE_POINTER(statistics, float)
DEFINE_POINTER(gradients, float)
DEFINE_POINTER(image, float)
DEFINE_POINTER(image_gradient, float)
DEFINE_POINTER(coverage_gradient, float)
DEFINE_POINTER(depth, float)
DEFINE_POINTER(limit, float)
DEFINE_POINTER(inverse_depth, float)
DEFINE_BYTE_POINTER(photo)
DEFINE_BYTE_POINTER(mask)

typedef parameters_place ParameterPointer;
typedef moments_place MomentPointer;
typedef statistics_place StatisticPointer;
typedef gradients_place GradientPointer;

// One pixel of the job's planes, as correction.h describes it.
struct At {
    uint index, pixels;

#define DEFINE_READ(field) float read(field##_place planes, int plane) { return load(planes + (plane * pixels + index)); }
#define DEFINE_WRITE(field) void write(field##_place planes, int plane, float value) { store(planes + (plane * pixels + index), value); }
    DEFINE_READ(image)
    DEFINE_READ(image_gradient)
    DEFINE_READ(inverse_depth)
    DEFINE_READ(photo)
    DEFINE_READ(mask)
    DEFINE_WRITE(image)
    DEFINE_WRITE(image_gradient)
};
