// The Toom-Cook construction.
#include "backend/cpu/winograd.h"

// Signs and reciprocals in turn keep the rounding errors small. The last point is infinity.
static const double finite_points[VF_MAX_MIXED - 1] = {0, 1, -1, 0.5, -2, 2, -0.5};

// The coefficients of the product of x - p over all finite points p but the one `left_out`.
static void expand(float *row, int points, int left_out) {
    double terms[VF_MAX_MIXED] = {1};
    for (int i = 0; i < points - 1; i++)
        for (int power = points - 1; power >= 0 && i != left_out; power--)
            terms[power] = (power ? terms[power - 1] : 0) - finite_points[i] * terms[power];
    for (int power = 0; power < points; power++)
        row[power] = (float)terms[power];
}

static void evaluate(vf_mixing *m, int points, int terms, bool interpolates) {
    *m = (vf_mixing){points, terms};
    for (int i = 0; i < points - 1; i++) {
        double factor = 1;
        for (int other = 0; interpolates && other < points - 1; other++)
            factor /= other == i ? 1 : finite_points[i] - finite_points[other];
        for (int power = 0; power < terms; power++, factor *= finite_points[i])
            m->factors[i][power] = (float)factor;
    }
    m->factors[points - 1][terms - 1] = 1;
}

static void transpose(vf_mixing *to, const vf_mixing *from) {
    *to = (vf_mixing){from->ins, from->outs};
    for (int row = 0; row < to->outs; row++)
        for (int column = 0; column < to->ins; column++)
            to->factors[row][column] = from->factors[column][row];
}

void vf_winograd_make(vf_winograd *w, int outputs, int taps) {
    int points = outputs + taps - 1;
    w->of_inputs = (vf_mixing){points, points};
    for (int i = 0; i < points; i++)
        expand(w->of_inputs.factors[i], points, i);
    evaluate(&w->of_taps, points, taps, true);
    evaluate(&w->of_outputs, points, outputs, false);
    transpose(&w->to_outputs, &w->of_outputs);
    transpose(&w->to_taps, &w->of_taps);
}
