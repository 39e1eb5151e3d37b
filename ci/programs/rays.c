/* Traces a square picture of mirrored spheres, of the given side, in single precision. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct { float x, y, z; } Vector;
enum { SPHERES = 25, BOUNCES = 4 };
static Vector centres[SPHERES];

static float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector along(Vector a, float t, Vector b) { return (Vector){a.x + t * b.x, a.y + t * b.y, a.z + t * b.z}; }
static Vector unit(Vector a) { return along((Vector){0, 0, 0}, 1 / sqrtf(dot(a, a)), a); }

static int nearest(Vector origin, Vector direction, float *distance) {
    int hit = -1;
    *distance = 1e9f;
    for (int i = 0; i < SPHERES; i++) {
        Vector to = along(centres[i], -1, origin);
        float middle = dot(to, direction), half = middle * middle - dot(to, to) + 1;
        if (half > 0 && (half = middle - sqrtf(half)) > 0.01f && half < *distance) *distance = half, hit = i;
    }
    return hit;
}

static float shade(Vector origin, Vector direction, int bounces) {
    Vector sun = unit((Vector){1, 2, -2});
    float distance;
    int hit = nearest(origin, direction, &distance);
    if (hit < 0) return fabsf(direction.y);
    Vector point = along(origin, distance, direction), normal = along(point, -1, centres[hit]);
    float light = nearest(point, sun, &distance) < 0 ? fmaxf(0, dot(normal, sun)) : 0;
    if (bounces == 0) return light;
    return light / 2 + shade(point, along(direction, -2 * dot(direction, normal), normal), bounces - 1) / 2;
}

int main(int argc, char **argv) {
    int side = argc > 1 ? atoi(argv[1]) : 20;
    unsigned hash = 0;
    for (int i = 0; i < SPHERES; i++) centres[i] = (Vector){i % 5 * 2.2f - 4.4f, i / 5 * 2.2f - 4.4f, 11 + i % 3};
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            Vector direction = unit((Vector){(float)x / side - 0.5f, (float)y / side - 0.5f, 1});
            hash = hash * 31 + (int)(255 * shade((Vector){0, 0, 0}, direction, BOUNCES));
        }
    printf("%08x\n", hash);
}
