#include "text/id_map.h"

#include "base/numbers.h"
#include "base/unicode.h"

static const char piper_characters[] =
    "_^$ !'(),-.:;?abcdefhijklmnopqrstuvwxyzæçðøħŋœǀǁǂǃɐɑɒɓɔɕɖɗɘəɚɛɜɞɟɠɡɢɣɤ"
    "ɥɦɧɨɪɫɬɭɮɯɰɱɲɳɴɵɶɸɹɺɻɽɾʀʁʂʃʄʈʉʊʋʌʍʎʏʐʑʒʔʕʘʙʛʜʝʟʡʢʲˈˌːˑ˞βθχᵻⱱ0123456789"
    "\u0327\u0303\u032A\u032F\u0329\u02B0\u02E4\u03B5\u2193#\"\u2191"
    "\u033A\u033Bg\u02A6X\u031D\u030A\u025D\u02B7";
static const char *const piper_clusters[] = {"aɪ", "aʊ", "ɔɪ", "eɪ", "oʊ"};

static const char original_characters[] =
    "_;:,.!?¡¿—…\"«»“” ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
    "ɑɐɒæɓʙβɔɕçɗɖðʤəɘɚɛɜɝɞɟʄɡɠɢʛɦɧħɥʜɨɪʝɭɬɫɮʟɱɯɰŋɳɲɴøɵɸθœɶʘɹ"
    "ɺɾɻʀʁɽʂʃʈʧʉʊʋⱱʌɣɤʍχʎʏʑʐʒʔʡʕʢǀǁǂǃˈˌːˑʼʴʰʱʲʷˠˤ˞↓↑→↗↘'\u0329'ᵻ";

bool vf_number_symbol(json_t *map, const char *symbol, int *next_id, vf_error *error) {
    return vf_json_put(map, symbol, json_pack("[i]", (*next_id)++), error);
}

bool vf_number_characters(json_t *map, const char *characters, int *next_id, vf_error *error) {
    for (int letter = 0; error->status == VF_OK && (letter = vf_utf8_next(&characters)) > 0;) {
        char symbol[5] = {0};
        vf_utf8_encode(symbol, letter);
        vf_number_symbol(map, symbol, next_id, error);
    }
    return error->status == VF_OK;
}

static json_t *unless_failed(json_t *map, const vf_error *error) {
    if (error->status == VF_OK)
        return map;
    json_decref(map);
    return NULL;
}

json_t *vf_piper_id_map(int id_count, vf_error *error) {
    json_t *map = json_object(), *ids = NULL;
    const char *symbol = NULL;
    void *rest = NULL;
    int next_id = 0;
    vf_number_characters(map, piper_characters, &next_id, error);
    for (int i = 0; i < VF_COUNT(piper_clusters); i++)
        vf_number_symbol(map, piper_clusters[i], &next_id, error);
    json_object_foreach_safe(map, rest, symbol, ids) {
        if (json_integer_value(json_array_get(ids, 0)) >= id_count)
            json_object_del(map, symbol);
    }
    return unless_failed(map, error);
}

json_t *vf_original_vits_id_map(vf_error *error) {
    json_t *map = json_object();
    int next_id = 0;
    vf_number_characters(map, original_characters, &next_id, error);
    return unless_failed(map, error);
}
