#include "monitor/picture.h"

#include "base/numbers.h"
#include "os/file.h"

#include <png.h>

// The last colour is for where the plane has ended.
enum { SHADES = 128, BLANK = SHADES, COLOURS };

typedef struct {
    unsigned char palette[COLOURS][3];
    unsigned char pixels[VF_PICTURE_HEIGHT][VF_PICTURE_WIDTH];
} canvas;

vf_picture_scale vf_scale_of(vf_plane plane) {
    vf_picture_scale scale = {plane.frames, INFINITY, -INFINITY};
    for (int64_t i = 0; i < plane.frames * plane.channels; i++) {
        if (isfinite(plane.values[i])) {
            scale.low = fminf(scale.low, plane.values[i]);
            scale.high = fmaxf(scale.high, plane.values[i]);
        }
    }
    return scale;
}

// From night through purple and orange to cream. The lightness only rises, so it reads without
// colour too.
static void mix_palette(canvas *c) {
    static const int stops[][3] = {{8, 6, 24},    {62, 22, 110},  {150, 42, 120},
                                   {228, 84, 82}, {252, 166, 88}, {253, 248, 200}};
    for (int shade = 0; shade < SHADES; shade++) {
        int place = shade * (VF_COUNT(stops) - 1), past = place % SHADES;
        const int *from = stops[place / SHADES], *to = stops[place / SHADES + 1];
        for (int i = 0; i < 3; i++)
            c->palette[shade][i] = (unsigned char)(from[i] + (to[i] - from[i]) * past / SHADES);
    }
    for (int i = 0; i < 3; i++)
        c->palette[BLANK][i] = 52;
}

typedef struct {
    int64_t first, end;
} cells;

static cells cells_under(int64_t pixel, int pixels, int64_t count) {
    int64_t first = pixel * count / pixels;
    return (cells){first, vf_max((pixel + 1) * count / pixels, first + 1)};
}

static int shade_of(vf_plane plane, vf_picture_scale scale, cells frames, cells channels) {
    if (frames.first >= plane.frames)
        return BLANK;
    float highest = scale.low;
    for (int64_t frame = frames.first; frame < vf_min(frames.end, plane.frames); frame++)
        for (int64_t channel = channels.first; channel < channels.end; channel++)
            highest = fmaxf(highest, plane.values[frame * plane.channels + channel]);
    float share = (highest - scale.low) / (scale.high - scale.low);
    return share > 0 ? (int)fminf(share * SHADES, SHADES - 1) : 0;
}

// Most cells cover several pixels, and are shaded once.
static void paint(canvas *c, vf_plane plane, vf_picture_scale scale) {
    int64_t last_channel = -1;
    for (int y = 0; y < VF_PICTURE_HEIGHT; y++) {
        cells channels = cells_under(VF_PICTURE_HEIGHT - 1 - y, VF_PICTURE_HEIGHT, plane.channels);
        if (channels.first == last_channel) {
            memcpy(c->pixels[y], c->pixels[y - 1], sizeof *c->pixels);
            continue;
        }
        last_channel = channels.first;
        for (int64_t x = 0, last_frame = -1; x < VF_PICTURE_WIDTH; x++) {
            cells frames = cells_under(x, VF_PICTURE_WIDTH, scale.frames);
            c->pixels[y][x] = frames.first == last_frame
                                  ? c->pixels[y][x - 1]
                                  : (unsigned char)shade_of(plane, scale, frames, channels);
            last_frame = frames.first;
        }
    }
}

static bool save(const canvas *c, const char *path, vf_error *error) {
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = VF_PICTURE_WIDTH,
                       .height = VF_PICTURE_HEIGHT,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .flags = PNG_IMAGE_FLAG_FAST,
                       .colormap_entries = COLOURS};
    png_alloc_size_t bytes = 2 * sizeof *c;
    void *encoded = vf_alloc((int64_t)bytes, 1, error);
    vf_file file = {0};
    bool ok = encoded != NULL;
    if (ok && !png_image_write_to_memory(&image, encoded, &bytes, 0, c->pixels, 0, c->palette))
        ok = VF_FAIL(error, VF_FAILED, "cannot make %s (%s). Free some memory.", path,
                     image.message);
    ok = ok && vf_file_create(&file, path, error);
    ok = ok && vf_file_write(&file, 0, encoded, (int64_t)bytes, error);
    ok = ok && vf_file_commit_unsynced(&file, error);
    vf_file_close(&file);
    vf_free(encoded);
    return ok;
}

bool vf_picture_write(const char *path, vf_plane plane, vf_picture_scale scale, vf_error *error) {
    canvas *c = vf_alloc(1, sizeof *c, error);
    if (!c)
        return false;
    mix_palette(c);
    paint(c, plane, scale);
    bool ok = save(c, path, error);
    vf_free(c);
    return ok;
}
