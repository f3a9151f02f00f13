#version 450
layout(location = 0) in vec2 corner;
layout(push_constant) uniform Tile { vec4 place; vec4 tint; float depth; int rounds; } tile;
layout(location = 0) out vec2 uv;

void main() {
  uv = corner;
  vec2 at = tile.place.xy + corner * tile.place.zw;
  gl_Position = vec4(at * 2.0 - 1.0, tile.depth, 1.0);
}
