#include "nn/fill.h"

#include "base/random.h"

static float uniform_at(const vf_slot *slot, uint64_t seed, int64_t index) {
    return slot->start.gain * vf_random_signed(vf_random(slot->start.site, seed), (uint64_t)index) /
           sqrtf((float)slot->start.fan);
}

void vf_fill_uniform(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = uniform_at(slot, seed, row * slot->shape.channels + i);
}

void vf_fill_length(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    double sum = 0;
    for (int64_t i = 0; i < slot->start.fan; i++) {
        double value = uniform_at(slot, seed, row * slot->start.fan + i);
        sum += value * value;
    }
    values[0] = (float)sqrt(sum);
}

static uint64_t normal_key(const vf_slot *slot, uint64_t seed) {
    return slot->start.site ? vf_random(slot->start.site, seed) : vf_random_key(seed, slot->name);
}

static double normal_at(const vf_slot *slot, uint64_t seed, int64_t row, int channel) {
    return vf_random_normal(normal_key(slot, seed),
                            (uint64_t)(row * slot->shape.channels + channel));
}

void vf_fill_normal(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = (float)(normal_at(slot, seed, row, i) * slot->start.gain /
                            sqrt((double)slot->start.fan));
}

void vf_fill_normal_length(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    double sum = 0;
    for (int64_t i = 0; i < slot->start.fan; i++)
        sum +=
            pow(vf_random_normal(normal_key(slot, seed), (uint64_t)(row * slot->start.fan + i)), 2);
    values[0] = (float)(slot->start.gain * sqrt(sum / (double)slot->start.fan));
}

void vf_fill_ones(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    (void)seed, (void)row;
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = 1;
}

// Of a row of normal numbers, from a channel on.
static double length_from(const vf_slot *slot, uint64_t seed, int64_t row, int first) {
    double sum = 0;
    for (int i = first; i < slot->shape.channels; i++)
        sum += pow(normal_at(slot, seed, row, i), 2);
    return sqrt(sum);
}

void vf_fill_direction(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    double length = length_from(slot, seed, row, 0);
    for (int i = 0; i < slot->shape.channels; i++)
        values[i] = (float)(normal_at(slot, seed, row, i) / length);
}

// A product of mirrors, each of which turns one axis to a random direction among those left
// (Stewart, 1980). Unlike a QR decomposition, it can be made a row at a time.
void vf_fill_rotation(const vf_slot *slot, uint64_t seed, int64_t row, float *values) {
    int size = slot->shape.channels;
    for (int i = 0; i < size; i++)
        values[i] = i == row;
    for (int axis = 0; axis < size - 1; axis++) {
        double length = length_from(slot, seed, axis, axis), along = -length * values[axis];
        for (int i = axis; i < size; i++)
            along += normal_at(slot, seed, axis, i) * values[i];
        along /= length * (length - normal_at(slot, seed, axis, axis));
        for (int i = axis; i < size; i++)
            values[i] -= (float)(along * (normal_at(slot, seed, axis, i) - (i == axis) * length));
    }
    values[size - 1] *= size % 2 ? 1 : -1; // so that the mirrors are even in number
}

vf_slot vf_vector_slot(vf_role role, int size, vf_filler *fill) {
    return (vf_slot){
        .role = role, .shape = vf_shared_shape(1, size), .axes = {1, {size}}, .fill = fill};
}
