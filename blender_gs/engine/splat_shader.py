"""The shader that puts a frame of splats among what Blender has drawn.

Blender keeps its overlays in a buffer of their own, which it lays over the scene after the view transform.
Splats drawn there keep the photos' colours. In that buffer the viewport's background has colour but no alpha,
so alpha tells where an overlay is.

The source keeps to what Metal has too: no global variables, arrays or `out` parameters, and no infinity.
"""

from enum import IntEnum
from functools import cache

import gpu


class Paint(IntEnum):
    AMONG_OVERLAYS = 0  # into the overlays' buffer
    INTO_SCENE = 1  # into the scene's, with a backdrop
    HIDE_OVERLAYS = 2  # after that: a factor for the overlays' buffer


SETTINGS = """
struct Settings {
  vec4 planes;      /* near, one over far (far if orthographic), is orthographic, a Paint */
  vec4 modes;       /* what hidden splats still show, is X-ray, is editing splats, is a side view */
  vec4 backdrop;    /* the world's colour, linear and premultiplied */
  vec4 cursor;      /* x, y and radius in pixels; w is whether the frame is cut by the meshes */
  vec4 active_tone; /* of the theme, linear */
  vec4 selected_tone;
  vec4 working_red; /* the primaries, in the scene's working space */
  vec4 working_green;
  vec4 working_blue;
  vec4 depth_origin; /* x is what the frame's depths are measured from */
};
"""

VERTEX = "void main() { uv = corner; gl_Position = vec4(corner * 2.0 - 1.0, 0.0, 1.0); }"

COLOR_FUNCTIONS = """
vec3 gs_linear(vec3 value)
{
  vec3 curve = pow((max(value, vec3(0.04045)) + 0.055) / 1.055, vec3(2.4));
  return mix(value / 12.92, curve, step(vec3(0.04045), value));
}

vec3 gs_srgb(vec3 value)
{
  vec3 curve = 1.055 * pow(max(value, vec3(0.0031308)), vec3(1.0 / 2.4)) - 0.055;
  return mix(value * 12.92, curve, step(vec3(0.0031308), value));
}

/* What to write to see these sRGB values. Blender shows the overlays' buffer through a plain power. */
vec3 gs_light(vec3 shown, bool is_scene)
{
  return is_scene ? gs_linear(shown) : pow(max(shown, vec3(1e-10)), vec3(2.2));
}
"""

FRAGMENT = """
float gs_depth(ivec2 at)
{
  return texelFetch(depths, clamp(at, ivec2(0), textureSize(depths, 0) - 1), 0).r;
}

/* Undoes kernels/elements/packing.h: premultiplied sRGB, and coverage. */
vec4 gs_pixel(ivec2 place)
{
  ivec2 at = clamp(place, ivec2(0), textureSize(colors, 0) - 1);
  uint word = floatBitsToUint(texelFetch(colors, at, 0).r) - 0x20000000u;
  uint pair = floatBitsToUint(texelFetch(pairs, ivec2(at.x / 2, at.y), 0).r);
  uint coverage = ((word >> 27u) << 5u) | (((at.x & 1) == 0 ? pair : pair >> 5u) & 31u);
  return vec4(float(word & 511u), float((word >> 9u) & 511u), float((word >> 18u) & 511u), float(coverage)) /
         255.0;
}

/* A frame that was drawn in a hurry has fewer pixels than the viewport. */
vec4 gs_filtered(vec2 place)
{
  ivec2 at = ivec2(floor(place - 0.5));
  vec2 way = place - 0.5 - vec2(at);
  return mix(mix(gs_pixel(at), gs_pixel(at + ivec2(1, 0)), way.x),
             mix(gs_pixel(at + ivec2(0, 1)), gs_pixel(at + ivec2(1, 1)), way.x), way.y);
}

/* Undoes painter.as_floats. */
vec4 gs_overlay(ivec2 at)
{
  float word = texelFetch(overlays, clamp(at, ivec2(0), textureSize(overlays, 0) - 1), 0).r;
  uint bytes = (floatBitsToUint(word) - 0x20000000u) << 2u;
  return vec4(float(bytes & 255u), float((bytes >> 8u) & 255u), float((bytes >> 16u) & 255u),
              float(bytes >> 24u)) / 255.0;
}

bool gs_is_before(float stored, float distance_of_splats)
{
  vec4 planes = settings.planes;
  float away = planes.z > 0.5 ? planes.x + stored * (planes.y - planes.x) :
                                1.0 / max(planes.y + (1.0 - stored) * (1.0 / planes.x - planes.y), 1e-30);
  return stored < 1.0 && away < distance_of_splats;
}

vec3 gs_hue(vec3 tone)
{
  vec3 chroma = tone - (tone.r + tone.g + tone.b) / 3.0;
  return chroma / max(length(chroma), 0.02);
}

/* Outlines, origins and the 3D cursor have no depth, and Blender shows them through everything. */
bool gs_is_always_seen(vec3 tone, vec2 place)
{
  /* The hues from the theme's selected to its active, and hardly more: the X axis' red is close. */
  vec3 selected = gs_hue(settings.selected_tone.rgb);
  vec3 between = gs_hue(selected + gs_hue(settings.active_tone.rgb));
  bool is_selection = dot(gs_hue(tone), between) > max(dot(selected, between) - 0.007, 0.9);
  return is_selection || distance(place, settings.cursor.xy) < settings.cursor.z;
}

void main()
{
  int paint = int(settings.planes.w);
  vec2 in_frame = uv * vec2(textureSize(colors, 0));
  vec4 splats = gs_filtered(in_frame);
  if (splats.a <= 0.0 && paint != 1) {
    discard;
  }
  vec2 place = uv * vec2(textureSize(depths, 0));
  ivec2 at = ivec2(place);
  float middle = settings.depth_origin.x + texelFetch(pairs, ivec2(in_frame) / ivec2(2, 1), 0).r;
  float surface = gs_depth(at);
  vec4 overlay = gs_overlay(at);
  vec3 overlay_tone = gs_linear(overlay.rgb);
  vec3 under = overlay_tone;
  float in_front = 0.0; /* how far the overlay is before the splats */

  if (overlay.a > 0.0) {
    /* A line hides the depth and the background under it, so those come from around it. */
    float nearest = 1.0;
    float clearest = 2.0;
    for (int y = -2; y <= 2; y++) {
      for (int x = -2; x <= 2; x++) {
        if (abs(x) + abs(y) <= 2) {
          float other_depth = gs_depth(at + ivec2(x, y));
          vec4 other = gs_overlay(at + ivec2(x, y));
          surface = max(surface, other_depth);
          if (other.a > 0.0 && abs(x) < 2 && abs(y) < 2) {
            nearest = min(nearest, other_depth);
          }
          if (other.a < clearest) {
            clearest = other.a;
            under = other.rgb;
          }
        }
      }
    }
    under = clearest < 0.25 ? gs_linear(under) : vec3(0.0);
    bool has_no_depth = nearest == 1.0 || settings.modes.y > 0.5;
    bool is_side_grid = settings.modes.w > 0.5 && overlay.a < 0.7 && length(gs_hue(overlay_tone)) < 0.5 &&
                        overlay_tone.g > 0.01;
    bool is_nearer = has_no_depth ? !is_side_grid : gs_is_before(nearest, middle);
    bool is_always_seen = gs_is_always_seen(overlay_tone, place);
    if (settings.modes.z > 0.5) {
      /* Edit Mode's dots, one for each splat, would cover the picture. The selected show faintly. */
      in_front = is_always_seen ? 0.2 : 0.0;
      surface = clearest > 0.0 ? 1.0 : surface;
    }
    else {
      in_front = is_nearer || is_always_seen ? 1.0 : 0.0;
    }
  }
  if ((settings.cursor.w < 0.5 || overlay.a > 0.0) && gs_is_before(surface, middle)) {
    splats *= settings.modes.x;
  }

  /* Splats were trained to blend as sRGB values, and Blender blends light. This gives the same over the
   * viewport's background or a plain world. A mesh's colour is not known here, so grey stands in for it. */
  vec4 backdrop = surface == 1.0 ? settings.backdrop : vec4(0.0);
  vec3 guess = surface == 1.0 ? backdrop.rgb : vec3(0.1);
  guess = paint == 0 && under.r + under.g + under.b > 0.0 ? under : guess;
  vec3 own = splats.rgb;
  vec3 shown_under = paint == 1 ? gs_srgb(guess) : pow(max(guess, vec3(1e-20)), vec3(1.0 / 2.2));
  vec3 blended = gs_light(own + (1.0 - splats.a) * shown_under, paint == 1);
  /* Black says nothing of how much light passes, so the small term leaves that to the coverage. */
  vec3 passed = (blended - gs_light(own, paint == 1) + 1e-6) / (guess + 1e-6);
  float through = clamp(min(passed.r, min(passed.g, passed.b)), 0.0, max(1.0 - splats.a, 0.0));
  vec3 tone = max(blended - through * guess, vec3(0.0));

  if (paint == 0) {
    vec3 line = max(overlay_tone - (1.0 - overlay.a) * under, vec3(0.0));
    result = vec4(mix(tone, (1.0 - overlay.a) * tone + (1.0 - through) * line, in_front), 1.0 - through);
  }
  else if (paint == 1) {
    vec4 whole = vec4(tone, 1.0 - through) + through * backdrop;
    result = vec4(whole.r * settings.working_red.rgb + whole.g * settings.working_green.rgb +
                      whole.b * settings.working_blue.rgb,
                  whole.a);
  }
  else {
    result = vec4(overlay.a > 0.0 ? mix(through, 1.0, in_front) : 1.0);
  }
}
"""


@cache
def splat_shader() -> gpu.types.GPUShader:
    between = gpu.types.GPUStageInterfaceInfo("gs_splats")
    between.smooth("VEC2", "uv")
    info = gpu.types.GPUShaderCreateInfo()
    info.typedef_source(SETTINGS)
    info.uniform_buf(0, "Settings", "settings")
    for slot, name in enumerate(("colors", "pairs", "depths", "overlays")):
        info.sampler(slot, "FLOAT_2D", name)
    info.vertex_in(0, "VEC2", "corner")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(VERTEX)
    info.fragment_source(COLOR_FUNCTIONS + FRAGMENT)
    return gpu.shader.create_from_info(info)
