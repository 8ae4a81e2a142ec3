#include "infer/stored_speaker.h"

#include "formats/torch.h"

typedef struct {
    vf_tensor_file file;
    vf_torch torch;
    vf_error *error;
} speaker_file;

// Item `index` of a tuple, or that value of a dict.
static vf_py value_at(const vf_pickle *p, vf_py container, int index) {
    bool is_dict = vf_py_kind_of(p, container) == VF_PY_DICT;
    return vf_py_item(p, container, is_dict ? 2 * index + 1 : index);
}

static bool has_names(const vf_pickle *p, vf_py root) {
    return vf_py_kind_of(p, root) == VF_PY_DICT &&
           vf_py_kind_of(p, value_at(p, root, 0)) != VF_PY_TENSOR;
}

static void fail_with_names(const speaker_file *f, const char *name) {
    const vf_pickle *p = &f->torch.pickle;
    vf_buffer names = {0};
    vf_py key = 0, value = 0;
    for (int link = 0; vf_py_next_pair(p, f->torch.root, &link, &key, &value);)
        vf_buffer_format(&names, f->error, "%s\"%s\"", names.count ? ", " : "", vf_py_text(p, key));
    if (name)
        vf_error_set(f->error, VF_BAD_INPUT,
                     "--speaker %s is no recording, and no speaker of %s. Give an audio file, a "
                     "folder of some, or one of %.1500s.",
                     name, f->file.file.path, vf_buffer_text(&names));
    else
        vf_error_set(f->error, VF_BAD_INPUT,
                     "%s holds several speakers. Add a colon and one of %.1500s to its name.",
                     f->file.file.path, vf_buffer_text(&names));
    vf_free(names.items);
}

// 0 on failure.
static vf_py find_speaker(const speaker_file *f, const char *name) {
    const vf_pickle *p = &f->torch.pickle;
    vf_py root = f->torch.root;
    if (!has_names(p, root) && !name)
        return root;
    if (!has_names(p, root)) {
        vf_error_set(f->error, VF_BAD_INPUT, "%s has no speakers by name. Give just the file.",
                     f->file.file.path);
        return 0;
    }
    bool is_alone = !vf_py_item(p, root, 2);
    vf_py speaker = name ? vf_py_member(p, root, name) : is_alone ? value_at(p, root, 0) : 0;
    if (!speaker)
        fail_with_names(f, name);
    return speaker;
}

static bool read_part(const speaker_file *f, vf_py value, int floats, float *values) {
    const char *path = f->file.file.path;
    char name[] = "a speaker";
    vf_file_tensor tensor = {0};
    if (vf_py_kind_of(&f->torch.pickle, value) == VF_PY_TENSOR &&
        !vf_torch_tensor(&f->torch, value, name, &tensor, f->error))
        return false;
    if (tensor.elements != floats)
        return VF_FAIL(f->error, VF_BAD_INPUT,
                       "%s is no speaker of this voice, which needs a tensor of %d numbers where "
                       "it has %" PRId64 ". Give recordings of the speaker instead.",
                       path, floats, tensor.elements);
    tensor.name = name;
    return vf_tensor_file_read(&f->file, &tensor, 0, floats, values, f->error) &&
           (vf_all_finite(values, floats) ||
            VF_FAIL(f->error, VF_BAD_INPUT,
                    "%s holds NaN or infinity. Give recordings of the speaker instead.", path));
}

bool vf_read_stored_speaker(const vf_model *model, const char *path, const char *name,
                            float *embedding, vf_error *error) {
    speaker_file f = {.error = error};
    if (vf_file_open(&f.file.file, path, error) && vf_torch_open(&f.torch, &f.file.file, error)) {
        vf_py speaker = find_speaker(&f, name);
        for (int i = 0; i < VF_SPEAKER_PARTS && model->speaker_floats[i]; i++) {
            if (error->status == VF_OK)
                read_part(&f, value_at(&f.torch.pickle, speaker, i), model->speaker_floats[i],
                          embedding);
            embedding += model->speaker_floats[i];
        }
    }
    vf_torch_close(&f.torch);
    vf_tensor_file_close(&f.file);
    return error->status == VF_OK;
}
