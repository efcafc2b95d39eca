// Arithmetic here is unsigned and wraps, so every int64 comes back exactly.
#include "store/column_codec.h"
#include "base/numbers.h"

enum {
    PREDICTOR_MASK = 7,
    FORM_CONSTANT = 1 << 3,
    FORM_NULLS = 1 << 4,
    FORM_SIGNED = 1 << 5,
};

bool column_is_constant(const int64_t *values, size_t count)
{
    return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
}

static void forget_contexts(struct column_codec *codec, uint64_t first)
{
    for (size_t i = 0; i < CONTEXT_SLOTS; i++)
        codec->last_of_context[i] = first;
}

// The first value is stored apart, and predicts itself.
static void subtract_predictions(struct column_codec *codec, const struct column_input *input)
{
    const uint64_t *restrict values = (const uint64_t *)input->values;
    const uint64_t *restrict contexts = (const uint64_t *)input->contexts;
    uint64_t *restrict residuals = codec->residuals;
    size_t count = input->count;
    residuals[0] = 0;
    switch (input->predictor) {
    case PREDICT_PREVIOUS:
        for (size_t i = 1; i < count; i++)
            residuals[i] = values[i] - values[i - 1];
        break;
    case PREDICT_PREVIOUS_END:
        for (size_t i = 1; i < count; i++)
            residuals[i] = values[i] - values[i - 1] - contexts[i - 1];
        break;
    case PREDICT_SAME_CONTEXT:
        forget_contexts(codec, values[0]);
        for (size_t i = 1; i < count; i++) {
            uint64_t *last = &codec->last_of_context[contexts[i] % CONTEXT_SLOTS];
            residuals[i] = values[i] - *last;
            *last = values[i];
        }
        break;
    case PREDICT_CONTEXT:
        for (size_t i = 1; i < count; i++)
            residuals[i] = contexts[i] - values[i];
        break;
    default:
        memcpy(residuals, values, count * sizeof *values);
    }
}

static void add_predictions(struct column_codec *codec, enum predictor predictor, uint64_t first,
                            const uint64_t *restrict contexts, size_t count, uint64_t *restrict values)
{
    uint64_t running = first;
    switch (predictor) {
    case PREDICT_PREVIOUS:
        for (size_t i = 1; i < count; i++)
            values[i] = running += values[i];
        break;
    case PREDICT_PREVIOUS_END:
        for (size_t i = 1; i < count; i++)
            values[i] = running += values[i] + contexts[i - 1];
        break;
    case PREDICT_SAME_CONTEXT:
        forget_contexts(codec, first);
        for (size_t i = 1; i < count; i++)
            values[i] = codec->last_of_context[contexts[i] % CONTEXT_SLOTS] += values[i];
        break;
    case PREDICT_CONTEXT:
        for (size_t i = 1; i < count; i++)
            values[i] = contexts[i] - values[i];
        break;
    default:
        break;
    }
    values[0] = first;
}

static uint64_t magnitude(uint64_t value)
{
    return value >> 63 ? 0 - value : value;
}

// Traces in whole microseconds, and sizes, share a large factor. Noisy ones reach 1 within a few rows.
static uint64_t common_factor(const uint64_t *residuals, size_t count)
{
    uint64_t factor = 0;
    for (size_t i = 0; i < count && factor != 1; i++) {
        for (uint64_t other = magnitude(residuals[i]); other && other != factor;) {
            uint64_t remainder = factor % other;
            factor = other;
            other = remainder;
        }
    }
    return factor == 0 || factor > INT64_MAX ? 1 : factor;
}

static void encode_planes(struct column_codec *codec, size_t count, enum packing_content content, struct buffer *out)
{
    const uint64_t *restrict residuals = codec->residuals;
    uint8_t *restrict plane = codec->plane;
    uint64_t used_bits = 0;
    for (size_t i = 0; i < count; i++)
        used_bits |= residuals[i];
    uint8_t planes = used_bits ? (uint8_t)((71 - __builtin_clzll(used_bits)) / 8) : 0;
    buffer_append(out, &planes, 1);
    for (unsigned shift = 0; shift < planes * 8U; shift += 8) {
        for (size_t i = 0; i < count; i++)
            plane[i] = (uint8_t)(residuals[i] >> shift);
        pack(&codec->packer, (struct bytes){plane, count}, content == PACK_NOISE && shift ? PACK_TIMING : content, out);
    }
}

static bool decode_planes(struct column_codec *codec, struct bytes *rest, size_t count, uint64_t *restrict residuals)
{
    uint8_t *restrict plane = codec->plane;
    uint8_t planes;
    if (!bytes_read(rest, &planes, 1) || planes > 8)
        return false;
    if (!planes)
        memset(residuals, 0, count * sizeof *residuals);
    for (unsigned shift = 0; shift < planes * 8U; shift += 8) {
        if (!unpack(&codec->packer, rest, plane, count))
            return false;
        for (size_t i = 0; !shift && i < count; i++)
            residuals[i] = plane[i];
        for (size_t i = 0; shift && i < count; i++)
            residuals[i] |= (uint64_t)plane[i] << shift;
    }
    return true;
}

static bool has_nulls(const int64_t *values, size_t count)
{
    // Only VALUE_NULL keeps its sign when negated.
    uint64_t signs = 0;
    for (size_t i = 0; i < count; i++)
        signs |= (uint64_t)values[i] & (0 - (uint64_t)values[i]);
    return signs >> 63;
}

static struct column_input without_nulls(struct column_codec *codec, const struct column_input *input)
{
    struct column_input dense = *input;
    dense.values = codec->values;
    dense.contexts = codec->contexts;
    dense.count = 0;
    for (size_t i = 0; i < input->count; i++) {
        codec->nulls[i] = input->values[i] == VALUE_NULL;
        codec->values[dense.count] = input->values[i];
        codec->contexts[dense.count] = input->contexts ? input->contexts[i] : 0;
        dense.count += !codec->nulls[i];
    }
    return dense;
}

// Makes the residuals small and unsigned. Returns FORM_SIGNED or 0.
static uint8_t normalise(uint64_t *restrict residuals, size_t count, uint64_t *factor, uint64_t *base)
{
    *factor = common_factor(residuals, count);
    if (*factor > 1)
        for (size_t i = 0; i < count; i++)
            residuals[i] = (uint64_t)((int64_t)residuals[i] / (int64_t)*factor);
    // The first residual is never read back, so let it look like its neighbour.
    residuals[0] = residuals[count > 1];
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < count; i++)
        least = (int64_t)residuals[i] < least ? (int64_t)residuals[i] : least;
    if (least < 0) {
        *base = 0;
        for (size_t i = 0; i < count; i++)
            residuals[i] = zigzag(residuals[i]);
        return FORM_SIGNED;
    }
    *base = (uint64_t)least;
    for (size_t i = 0; i < count; i++)
        residuals[i] -= (uint64_t)least;
    return 0;
}

static void encode(struct column_codec *codec, const struct column_input *input, struct buffer *out)
{
    if (column_is_constant(input->values, input->count)) {
        buffer_append(out, &(uint8_t){FORM_CONSTANT}, 1);
        buffer_append_varint(out, zigzag((uint64_t)input->values[0]));
        return;
    }
    bool nulls = has_nulls(input->values, input->count);
    struct column_input dense = nulls ? without_nulls(codec, input) : *input;
    uint64_t factor, base;
    subtract_predictions(codec, &dense);
    uint8_t form = normalise(codec->residuals, dense.count, &factor, &base);
    form |= (uint8_t)(input->predictor | (nulls ? FORM_NULLS : 0));
    buffer_append(out, &form, 1);
    buffer_append_varint(out, zigzag((uint64_t)dense.values[0]));
    buffer_append_varint(out, factor);
    buffer_append_varint(out, base);
    if (nulls)
        pack(&codec->packer, (struct bytes){codec->nulls, input->count}, PACK_PATTERNS, out);
    encode_planes(codec, dense.count, input->content, out);
}

#ifdef __x86_64__
// The same code again, for processors with wide vectors. Baseline x86-64 cannot even compare 64-bit lanes.
__attribute__((target("avx2"), flatten)) static void encode_wide(struct column_codec *codec,
                                                                 const struct column_input *input, struct buffer *out)
{
    encode(codec, input, out);
}
#endif

void column_encode(struct column_codec *codec, const struct column_input *input, struct buffer *out)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        encode_wide(codec, input, out);
        return;
    }
#endif
    encode(codec, input, out);
}

bool column_needs_context(struct bytes encoded)
{
    return encoded.size && (encoded.data[0] & PREDICTOR_MASK) >= PREDICT_PREVIOUS_END;
}

static size_t gather_contexts(struct column_codec *codec, const int64_t *contexts, size_t count)
{
    size_t dense = 0;
    for (size_t i = 0; i < count; i++) {
        codec->contexts[dense] = contexts ? contexts[i] : 0;
        dense += !codec->nulls[i];
    }
    return dense;
}

static bool decode(struct column_codec *codec, struct bytes encoded, const int64_t *contexts, size_t count,
                   int64_t *values)
{
    uint8_t form;
    uint64_t first, factor, base;
    if ((column_needs_context(encoded) && !contexts) || !bytes_read(&encoded, &form, 1) ||
        (form & PREDICTOR_MASK) >= PREDICTOR_COUNT || !bytes_read_varint(&encoded, &first))
        return false;
    first = unzigzag(first);
    if (form & FORM_CONSTANT) {
        for (size_t i = 0; i < count; i++)
            values[i] = (int64_t)first;
        return true;
    }
    if (!bytes_read_varint(&encoded, &factor) || !bytes_read_varint(&encoded, &base))
        return false;
    size_t dense_count = count;
    uint64_t *dense = (uint64_t *)values;
    if (form & FORM_NULLS) {
        if (!unpack(&codec->packer, &encoded, codec->nulls, count))
            return false;
        dense_count = gather_contexts(codec, contexts, count);
        dense = codec->residuals;
        contexts = codec->contexts;
    }
    if (!decode_planes(codec, &encoded, dense_count, dense))
        return false;
    for (size_t i = 0; i < dense_count; i++)
        dense[i] = (form & FORM_SIGNED) ? unzigzag(dense[i]) : dense[i] + base;
    for (size_t i = 0; factor != 1 && i < dense_count; i++)
        dense[i] *= factor;
    add_predictions(codec, (enum predictor)(form & PREDICTOR_MASK), first, (const uint64_t *)contexts, dense_count,
                    dense);
    for (size_t i = 0; (form & FORM_NULLS) && i < count; i++)
        values[i] = codec->nulls[i] ? VALUE_NULL : (int64_t)*dense++;
    return true;
}

#ifdef __x86_64__
__attribute__((target("avx2"), flatten)) static bool decode_wide(struct column_codec *codec, struct bytes encoded,
                                                                 const int64_t *contexts, size_t count, int64_t *values)
{
    return decode(codec, encoded, contexts, count, values);
}
#endif

bool column_decode(struct column_codec *codec, struct bytes encoded, const int64_t *contexts, size_t count,
                   int64_t *values)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return decode_wide(codec, encoded, contexts, count, values);
#endif
    return decode(codec, encoded, contexts, count, values);
}
