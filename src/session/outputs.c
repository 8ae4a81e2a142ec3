#include "session/outputs.h"

#include "audio/container.h"
#include "base/strings.h"
#include "checkpoint/run_folder.h"
#include "os/path.h"

static const struct {
    const char *name;
    const char *endings[5]; // the usual one first
} formats[VF_FORMAT_COUNT] = {
    [VF_FORMAT_WAV] = {"audio only as WAV", {".wav", ".wave"}},
    [VF_FORMAT_SAFETENSORS] = {"safetensors", {".safetensors"}},
    [VF_FORMAT_TORCH] = {"only safetensors or the original trainer's PyTorch file",
                         {".pth", ".pt", ".pth.tar", ".pt.tar", ".ckpt"}},
    [VF_FORMAT_NPY] = {"NumPy's arrays", {".npy"}},
    [VF_FORMAT_HTML] = {"a web page", {".html", ".htm"}},
    [VF_FORMAT_JSON] = {"JSON", {".json"}},
    [VF_FORMAT_ONNX] = {"ONNX", {".onnx"}},
    [VF_FORMAT_TEXT] = {"text", {".txt"}},
};

// Besides those and the endings of audio. Any other, as of voice.v2, is only part of a name.
static const char *const other_endings[] = {
    ".ort", ".gguf",    ".ggml",    ".tflite", ".pb",   ".h5",  ".hdf5", ".keras", ".nemo", ".npz",
    ".raw", ".pcm",     ".mlmodel", ".jsonl",  ".yaml", ".yml", ".toml", ".xml",   ".csv",  ".tsv",
    ".md",  ".parquet", ".pdf",     ".srt",    ".vtt",  ".py",  ".sh",   ".png",   ".jpeg", ".jpg",
    ".gif", ".svg",     ".zip",     ".tar",    ".tgz",  ".gz",  ".bz2",  ".xz",    ".zst",  ".7z"};

static bool has_one_of(const char *path, const char *const *endings, int count) {
    for (int i = 0; i < count && endings[i]; i++)
        if (vf_ends_with(path, endings[i]))
            return true;
    return false;
}

static bool is_named_as(const char *path, vf_file_format format) {
    return has_one_of(path, formats[format].endings, VF_COUNT(formats[format].endings));
}

static bool suits_format(const char *flag, const char *path, vf_file_format format,
                         vf_error *error) {
    bool names_a_format =
        vf_is_audio_name(path) || has_one_of(path, other_endings, VF_COUNT(other_endings));
    for (vf_file_format other = 0; other < VF_FORMAT_COUNT; other++)
        names_a_format |= is_named_as(path, other);
    if (!names_a_format || is_named_as(path, format))
        return true;
    return VF_FAIL(error, VF_BAD_INPUT,
                   "%s %s: %s names another format, and this command writes %s. End the name in "
                   "%s%s.",
                   flag, path, vf_path_extension(path), formats[format].name,
                   format == VF_FORMAT_TORCH ? ".safetensors or " : "", formats[format].endings[0]);
}

static bool is_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

bool vf_is_named_output(const char *flag, const char *path, vf_error *error) {
    return !is_stream(path) ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s -: only `speak` and `vocode` write to standard output. Give a name.", flag);
}

// Why it must stay; null if it may go. An empty file, as mktemp makes, has nothing to lose.
static const char *objection_to_replacing(const char *path, vf_file_format format) {
    if (vf_is_link(path))
        return "a symbolic link, which this command did not write";
    if (!vf_stamp_of(path).bytes)
        return NULL;
    static const char *const objections[] = {
        [VF_FOREIGN] = "a file that this command did not write",
        [VF_EDITED] = "a file that has been changed since voicefit wrote it",
        [VF_OURS] = NULL};
    return objections[vf_provenance_of(path, format)];
}

bool vf_may_replace(const voicefit_job *job, const char *flag, const char *path,
                    vf_file_format format, vf_error *error) {
    const char *objection = job->options.force ? NULL : objection_to_replacing(path, format);
    return !objection ||
           VF_FAIL(error, VF_BAD_INPUT,
                   "%s would replace %s, %s. Give another name, or --force to replace it.", flag,
                   path, objection);
}

bool vf_check_not_overwriting(const char *out, const char *input, vf_error *error) {
    if (!out || !input || is_stream(out) || !vf_same_file(out, input))
        return true;
    return VF_FAIL(error, VF_BAD_INPUT,
                   "writing %s would replace a file that this command reads, or that its voice "
                   "needs. Give another name.",
                   out);
}

// Such as a dictionary, a tokenizer or a DVAE. A config has resolved the path of each.
static bool spares_named_files(const char *out, json_t *values, vf_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(values, key, value) {
        const char *text = json_string_value(value);
        if ((text && strchr(text, '/') && !vf_check_not_overwriting(out, text, error)) ||
            !spares_named_files(out, value, error))
            return false;
    }
    return true;
}

bool vf_spares_voice(const char *out, const vf_session *s) {
    const char *inputs[] = {vf_checkpoint_path(&s->checkpoint), s->checkpoint.weights.partner.path,
                            s->checkpoint.weights.state.path, s->options->config};
    for (int i = 0; i < VF_COUNT(inputs); i++)
        if (!vf_check_not_overwriting(out, inputs[i], s->error))
            return false;
    return spares_named_files(out, s->config.values, s->error);
}

static bool spares_runs(const char *flag, const char *path, vf_file_format format,
                        vf_error *error) {
    // A run signs no JSON, so that is of an export into its folder.
    if (!vf_is_file_of_run(path) ||
        (format == VF_FORMAT_JSON && vf_provenance_of(path, format) == VF_OURS))
        return true;
    return VF_FAIL(error, VF_BAD_INPUT, "%s would replace %s, a file of a run. Give another name.",
                   flag, path);
}

static bool can_create(const char *path, vf_error *error) {
    vf_file trial;
    bool ok = vf_file_create(&trial, path, error);
    vf_file_close(&trial);
    return ok;
}

bool vf_may_write(const vf_session *s, const char *flag, const char *path, vf_file_format format) {
    return vf_is_named_output(flag, path, s->error) && vf_spares_voice(path, s) &&
           spares_runs(flag, path, format, s->error) &&
           vf_may_replace(s->job, flag, path, format, s->error) &&
           suits_format(flag, path, format, s->error) && can_create(path, s->error);
}

bool vf_may_write_audio(const vf_session *s, const char *out) {
    if (!is_stream(out))
        return vf_may_write(s, "--out", out, VF_FORMAT_WAV);
    return s->job->on_stream ||
           VF_FAIL(s->error, VF_BAD_INPUT,
                   "an output of - is a stream. Call voicefit_job_on_stream, or give a name.");
}

bool vf_audio_output_create(vf_wav *wav, const vf_session *s, const char *out, int64_t samples) {
    int rate = s->model->speech_rate;
    if (!is_stream(out))
        return vf_wav_create(wav, out, rate, samples, s->error) && vf_wav_sign(wav, s->error);
    vf_wav_stream(wav, (vf_byte_sink){s->job->on_stream, s->job->stream_context}, rate, samples);
    return true;
}

const char *vf_audio_output_name(const char *out) {
    return is_stream(out) ? "a stream" : out;
}
