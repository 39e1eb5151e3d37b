/* Steps a small star cluster through the given number of leapfrog steps, in double precision. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { STARS = 24 };
static struct { double position[3], velocity[3], mass; } stars[STARS];

static double separation(int a, int b, double delta[3]) {
    double square = 0.01;
    for (int k = 0; k < 3; k++) {
        delta[k] = stars[b].position[k] - stars[a].position[k];
        square += delta[k] * delta[k];
    }
    return square;
}

static void step(double time) {
    for (int a = 0; a < STARS; a++)
        for (int b = a + 1; b < STARS; b++) {
            double delta[3], square = separation(a, b, delta), pull = time / (square * sqrt(square));
            for (int k = 0; k < 3; k++) {
                stars[a].velocity[k] += delta[k] * stars[b].mass * pull;
                stars[b].velocity[k] -= delta[k] * stars[a].mass * pull;
            }
        }
    for (int a = 0; a < STARS; a++)
        for (int k = 0; k < 3; k++) stars[a].position[k] += stars[a].velocity[k] * time;
}

int main(int argc, char **argv) {
    double energy = 0, delta[3];
    for (int a = 0; a < STARS; a++) {
        stars[a].mass = 1 + a % 5 * 0.25;
        for (int k = 0; k < 3; k++) stars[a].position[k] = (a * (7 + 4 * k) + k) % 23 - 11;
    }
    for (int steps = argc > 1 ? atoi(argv[1]) : 100; steps > 0; steps--) step(0.001);
    for (int a = 0; a < STARS; a++) {
        for (int k = 0; k < 3; k++) energy += stars[a].mass * stars[a].velocity[k] * stars[a].velocity[k] / 2;
        for (int b = 0; b < a; b++) energy -= stars[a].mass * stars[b].mass / sqrt(separation(a, b, delta));
    }
    printf("%.12f\n", energy);
}
