// A splat's shape on the screen (EWA splatting, Zwicker et al. 2001), and its backward pass.
#pragma once
#include "rows.h"

constexpr float DILATION = 0.3f;              // px^2 on the covariance's diagonal
constexpr float SLOPE_MARGIN = 0.15f;         // of the frame's size, beyond each edge
constexpr float LOG2_MIN_ALPHA = -7.9943534f;  // 1/255
constexpr float WHITENING = 0.5f * LOG2_E;

// A splat's 2D Gaussian, as a Cholesky factor. With d = pixel - centre, s = p d.x + q d.y and v = r d.y, alpha is
// 2^(log_opacity - s^2 - v^2).
// A sum of squares cannot cancel as the usual conic does for a needle, and v is the same along a row.
struct Footprint {
    Real x, y, p, q, r, log_opacity;
};

// What blending sums over a splat's pixels, with u = dL/d(ln alpha). The gradients follow from these.
struct PixelSums {
    Real u, us, uv, uss, usv, uvv;
    Vec3 dL_dcolour;
};

// The further sums of a detailed step: the absolute screen gradient (AbsGS), and u^2 for the sensitivity.
struct DetailSums {
    Real pull_x, pull_y, uu;

    // The slopes are p s and q s + r v.
    INLINE MUTATING void add(Real u, Real slope_x, Real slope_y) {
        pull_x += absolute(u) * absolute(slope_x);
        pull_y += absolute(u) * absolute(slope_y);
        uu += u * u;
    }
};

// The footprint, and the values on the way to it that the backward pass needs.
struct Projection {
    Footprint footprint;
    Real depth, opacity;
    Real variance_x, variance_y, covariance;
    Real quaternion_w, inverse_quaternion_length;
    Vec3 quaternion_xyz;
    Vec3 axes[3];         // the scaled axes, in the model's space
    Vec3 axes_z;          // their depths in the camera's
    Vec3 axes_x, axes_y;  // their extents on the screen, in pixels
    Real slope_x, slope_y, clamped_x, clamped_y, inverse_depth;
};

// The footprint's p, q and r, from the variances.
INLINE void set_shape(INOUT(Projection) in, Real inverse_determinant) {
    const Real inverse_variance_y = reciprocal(in.variance_y);
    in.footprint.p = square_root(WHITENING * in.variance_y * inverse_determinant);
    in.footprint.q = -in.footprint.p * in.covariance * inverse_variance_y;
    in.footprint.r = square_root(WHITENING * inverse_variance_y);
}

// The camera's right, down or forward, in the model's space.
INLINE Vec3 camera_axis(IN(Job) job, int axis) { return VEC3_AT(job.model.to_camera, 4 * axis); }

INLINE Real clamp_slope(Real slope, float size, float centre, float focal, float perspective) {
    const float low = (-SLOPE_MARGIN * size - centre) / focal;
    const float high = ((1.0f + SLOPE_MARGIN) * size - centre) / focal;
    return clamp(slope, Real(perspective * low), Real(perspective * high));
}

INLINE Vec3 along_axes(IN(Projection) in, Vec3 line) {
    return {dot(line, in.axes[0]), dot(line, in.axes[1]), dot(line, in.axes[2])};
}

GENERIC(class Row)
INLINE Projection project(IN(Job) job, IN(Row) row) {
    IN(View) view = job.view;
    const Vec3 right = camera_axis(job, 0), down = camera_axis(job, 1), forward = camera_axis(job, 2);
    Projection out;

    const Vec3 position = read_vec3(row, POSITION_WORD);
    out.depth = dot(forward, position) + job.model.to_camera[11];
    // A factor and not a branch, across which the CUDA compiler would spill the SH gradients.
    const float perspective = view.orthographic ? 0.0f : 1.0f;
    out.inverse_depth = reciprocal(1.0f - perspective + perspective * out.depth);
    out.slope_x = (dot(right, position) + job.model.to_camera[3]) * out.inverse_depth;
    out.slope_y = (dot(down, position) + job.model.to_camera[7]) * out.inverse_depth;
    out.clamped_x = clamp_slope(out.slope_x, float(view.width), view.cx, view.fx, perspective);
    out.clamped_y = clamp_slope(out.slope_y, float(view.height), view.cy, view.fy, perspective);

    const Real stored_w = as_real(row[ROTATION_WORD]);
    const Vec3 stored_xyz = read_vec3(row, ROTATION_WORD + 1);
    out.inverse_quaternion_length = inverse_square_root(stored_w * stored_w + dot(stored_xyz, stored_xyz));
    out.quaternion_w = stored_w * out.inverse_quaternion_length;
    out.quaternion_xyz = stored_xyz * out.inverse_quaternion_length;
    const Real w = out.quaternion_w, x = out.quaternion_xyz.x, y = out.quaternion_xyz.y, z = out.quaternion_xyz.z;
    const Vec3 log_scale = read_vec3(row, LOG_SCALE_WORD);
    out.axes[0] = Vec3(0.5f - y * y - z * z, x * y + w * z, x * z - w * y) * (2.0f * exponential(log_scale.x));
    out.axes[1] = Vec3(x * y - w * z, 0.5f - x * x - z * z, y * z + w * x) * (2.0f * exponential(log_scale.y));
    out.axes[2] = Vec3(x * z + w * y, y * z - w * x, 0.5f - x * x - y * y) * (2.0f * exponential(log_scale.z));

    out.axes_z = along_axes(out, forward);
    out.axes_x = (along_axes(out, right) - out.axes_z * out.clamped_x) * (view.fx * out.inverse_depth);
    out.axes_y = (along_axes(out, down) - out.axes_z * out.clamped_y) * (view.fy * out.inverse_depth);

    out.variance_x = dot(out.axes_x, out.axes_x) + DILATION;
    out.variance_y = dot(out.axes_y, out.axes_y) + DILATION;
    out.covariance = dot(out.axes_x, out.axes_y);
    // By Lagrange's identity, which stays positive where variance^2 - covariance^2 would cancel.
    const Vec3 area = cross(out.axes_x, out.axes_y);
    const Real bare_determinant = dot(area, area);
    const Real determinant = bare_determinant + DILATION * (out.variance_x + out.variance_y - DILATION);
    const Real inverse_determinant = reciprocal(determinant);

    const Real inverse_opacity = 1.0f + exponential(-as_real(row[OPACITY_WORD]));
    out.opacity = reciprocal(inverse_opacity);
    out.footprint.log_opacity = -log_two(inverse_opacity);
    if (job.model.antialiased) out.footprint.log_opacity += 0.5f * log_two(bare_determinant * inverse_determinant);
    out.footprint.x = view.fx * out.slope_x + view.cx;
    out.footprint.y = view.fy * out.slope_y + view.cy;
    set_shape(out, inverse_determinant);
    return out;
}

// Three sigma along the longest direction, in pixels.
INLINE Real screen_radius(IN(Projection) in) {
    const Real half_gap = 0.5f * (in.variance_x - in.variance_y);
    const Real spread = square_root(half_gap * half_gap + in.covariance * in.covariance);
    return 3.0f * square_root(0.5f * (in.variance_x + in.variance_y) + spread);
}

struct ShapeGradient {
    Vec3 position, log_scale, quaternion_xyz;
    Real quaternion_w, opacity_logit;
    Real centre_x, centre_y;  // on the screen, in pixels
};

// The backward pass of the projection, for a pinhole camera only.
INLINE ShapeGradient project_backward(IN(Job) job, IN(Projection) in, IN(PixelSums) sums) {
    const Vec3 right = camera_axis(job, 0), down = camera_axis(job, 1), forward = camera_axis(job, 2);
    const Real p = in.footprint.p * (1.0f / WHITENING), q = in.footprint.q * (1.0f / WHITENING);
    const Real r = in.footprint.r * (1.0f / WHITENING);
    ShapeGradient out;
    out.opacity_logit = sums.u * (1.0f - in.opacity);
    out.centre_x = p * sums.us;
    out.centre_y = q * sums.us + r * sums.uv;

    // Anti-aliasing adds (ln bare_determinant - ln determinant) / 2 to ln alpha. No branch, as in project.
    const Real dL_dfade = job.model.antialiased ? sums.u : Real(0.0f), fading = WHITENING * dL_dfade;
    const Vec3 axes_s = in.axes_x * p + in.axes_y * q, axes_v = in.axes_y * r;
    const Vec3 pull_s = axes_s * (sums.uss - fading) + axes_v * sums.usv;
    const Vec3 pull_v = axes_s * sums.usv + axes_v * (sums.uvv - fading);
    const Vec3 area = cross(in.axes_x, in.axes_y);
    const Vec3 dL_darea = area * (dL_dfade * reciprocal(maximum(dot(area, area), Real(1e-30f))));
    const Vec3 dL_daxes_x = pull_s * p + cross(in.axes_y, dL_darea);
    const Vec3 dL_daxes_y = pull_s * q + pull_v * r + cross(dL_darea, in.axes_x);

    const Vec3 dL_dright = dL_daxes_x * (job.view.fx * in.inverse_depth);
    const Vec3 dL_ddown = dL_daxes_y * (job.view.fy * in.inverse_depth);
    const Real dL_dslope_x =
        job.view.fx * out.centre_x - select(in.slope_x == in.clamped_x, dot(dL_dright, in.axes_z), Real(0.0f));
    const Real dL_dslope_y =
        job.view.fy * out.centre_y - select(in.slope_y == in.clamped_y, dot(dL_ddown, in.axes_z), Real(0.0f));
    const Real shrinking = dot(dL_daxes_x, in.axes_x) + dot(dL_daxes_y, in.axes_y) +
                           dL_dslope_x * in.slope_x + dL_dslope_y * in.slope_y;
    out.position = (right * dL_dslope_x + down * dL_dslope_y - forward * shrinking) * in.inverse_depth;

    const Vec3 screen_x = right - forward * in.clamped_x, screen_y = down - forward * in.clamped_y;
    const Vec3 dL_daxis[3] = {screen_x * dL_dright.x + screen_y * dL_ddown.x,
                              screen_x * dL_dright.y + screen_y * dL_ddown.y,
                              screen_x * dL_dright.z + screen_y * dL_ddown.z};
    out.log_scale = {dot(dL_daxis[0], in.axes[0]), dot(dL_daxis[1], in.axes[1]), dot(dL_daxis[2], in.axes[2])};
    // The gradient of a small turn is a torque, and that of the quaternion 2 (0, torque) q / |q|^2.
    const Vec3 torque =
        (cross(in.axes[0], dL_daxis[0]) + cross(in.axes[1], dL_daxis[1]) + cross(in.axes[2], dL_daxis[2])) *
        (2.0f * in.inverse_quaternion_length);
    out.quaternion_w = -dot(torque, in.quaternion_xyz);
    out.quaternion_xyz = torque * in.quaternion_w + cross(torque, in.quaternion_xyz);
    return out;
}
