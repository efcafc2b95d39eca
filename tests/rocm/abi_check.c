// Compiles only if src/vendor/rocm_abi.h agrees with AMD's headers. test_rocm_setup.py builds it from ROCM_PATH.
#ifdef HAVE_ROCM_HEADERS

#include "vendor/rocm_abi.h"

#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

#define VERSION (ROCPROFILER_VERSION_MAJOR * 10000 + ROCPROFILER_VERSION_MINOR * 100)
#define CHECK(condition) _Static_assert(condition, #condition);
#define SIZE_OF(type, field) sizeof(((type *)0)->field)
#define AT(theirs, field, offset, size) CHECK(offsetof(theirs, field) == (offset) && SIZE_OF(theirs, field) == (size))
// Our struct lies at `base` in theirs.
#define SAME_AT(base, ours, our_field, theirs, field)                                                                  \
    AT(theirs, field, (base) + offsetof(struct ours, our_field), SIZE_OF(struct ours, our_field))
#define SAME(ours, theirs, field) SAME_AT(0, ours, field, theirs, field)
#define SPAN(base, ours, theirs)                                                                                       \
    SAME_AT(base, ours, span.thread_id, theirs, thread_id)                                                             \
    SAME_AT(base, ours, span.start_timestamp, theirs, start_timestamp)                                                 \
    SAME_AT(base, ours, span.end_timestamp, theirs, end_timestamp)
#define HEAD(theirs)                                                                                                   \
    SAME(rocp_record, theirs, size) SAME(rocp_record, theirs, kind) SAME(rocp_record, theirs, operation)
#define CORRELATION(ours, theirs)                                                                                      \
    SAME(ours, theirs, correlation_id.internal) SAME(ours, theirs, correlation_id.external)

// clang-format off
#define CONSTANT(name, value) CHECK((int)ROCP_##name == (int)ROCPROFILER_##name)
#define HIP_ERROR(name, value) CHECK((int)HIP_ERROR_##name == (int)hipError##name)
ROCP_CONSTANTS(CONSTANT)
HIP_ERRORS(HIP_ERROR)
CHECK(sizeof(rocprofiler_context_id_t) == 8 && sizeof(rocprofiler_buffer_id_t) == 8)
CHECK(sizeof(rocprofiler_agent_id_t) == 8 && sizeof(rocprofiler_counter_id_t) == 8)
CHECK(sizeof(rocprofiler_user_data_t) == 8 && sizeof(rocprofiler_profile_config_id_t) == 8)

#define AGENT(field) SAME(rocp_agent, rocprofiler_agent_v0_t, field)
ROCP_AGENT_NUMBERS(AGENT)
AGENT(size) AGENT(id) AGENT(type) AGENT(workgroup_max_dim) AGENT(grid_max_dim)
AGENT(name) AGENT(vendor_name) AGENT(product_name) AGENT(model_name)
CHECK(sizeof(struct rocp_agent) <= sizeof(rocprofiler_agent_v0_t))

#if VERSION < 10000
#define OUR_CALLBACK rocp_callback_6
#else
#define OUR_CALLBACK rocp_callback_7
ROCP_CONSTANTS_7_0(CONSTANT)
SAME(rocp_stream, rocprofiler_callback_tracing_hip_stream_data_t, stream_id)
#endif
#define CALL(field) SAME_AT(0, OUR_CALLBACK, call.field, rocprofiler_callback_tracing_record_t, field)
CALL(kind) CALL(operation) CALL(phase) CALL(payload) CORRELATION(OUR_CALLBACK, rocprofiler_callback_tracing_record_t)
CHECK(sizeof(struct OUR_CALLBACK) == sizeof(rocprofiler_callback_tracing_record_t))

#define RESULT(theirs, size) CHECK(offsetof(theirs, retval) + (size) == sizeof(theirs))
RESULT(rocprofiler_callback_tracing_hip_api_data_t, ROCP_HIP_RESULT_SIZE)
RESULT(rocprofiler_callback_tracing_hsa_api_data_t, ROCP_RESULT_SIZE)
RESULT(rocprofiler_callback_tracing_marker_api_data_t, ROCP_RESULT_SIZE)
#define MARKER(ours, field) SAME_AT(0, rocp_marker, ours, rocprofiler_callback_tracing_marker_api_data_t, args.field)
MARKER(text, roctxMarkA.message) MARKER(text, roctxRangePushA.message) MARKER(text, roctxRangeStartA.message)
MARKER(text, roctxNameOsThread.name) MARKER(range, roctxRangeStop.id)

#define SYMBOL(field) SAME(rocp_symbol, rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t, field)
SYMBOL(size) SYMBOL(kernel_id) SYMBOL(kernel_name) SYMBOL(group_segment_size) SYMBOL(sgpr_count)
SYMBOL(arch_vgpr_count) SYMBOL(accum_vgpr_count)

#define HEADER(field) SAME(rocp_header, rocprofiler_record_header_t, field)
HEADER(category) HEADER(kind) HEADER(payload)

typedef rocprofiler_buffer_tracing_kernel_dispatch_record_t kernel_record;
#define DISPATCH(field) SAME(rocp_kernel, kernel_record, dispatch_info.field)
HEAD(kernel_record) SPAN(0, rocp_kernel, kernel_record) CORRELATION(rocp_kernel, kernel_record)
DISPATCH(size) DISPATCH(agent_id) DISPATCH(queue_id) DISPATCH(kernel_id) DISPATCH(dispatch_id)
DISPATCH(private_segment_size) DISPATCH(group_segment_size) DISPATCH(workgroup_size) DISPATCH(grid_size)
CHECK(sizeof(rocprofiler_kernel_dispatch_info_t) == ROCP_DISPATCH_INFO_SIZE)
CHECK(offsetof(rocprofiler_kernel_dispatch_info_t, reserved_padding) >= sizeof(struct rocp_dispatch_info))
SAME(rocp_dispatch, rocprofiler_callback_tracing_kernel_dispatch_data_t, dispatch_info.size)

typedef rocprofiler_buffer_tracing_memory_copy_record_t copy_record;
HEAD(copy_record) SPAN(0, rocp_copy, copy_record) CORRELATION(rocp_copy, copy_record)
SAME(rocp_copy, copy_record, dst_agent_id) SAME(rocp_copy, copy_record, src_agent_id) SAME(rocp_copy, copy_record, bytes)

typedef rocprofiler_buffer_tracing_scratch_memory_record_t scratch_record;
#define SCRATCH_BASE ROCP_SCRATCH_AT(VERSION)
HEAD(scratch_record) SPAN(SCRATCH_BASE, rocp_scratch, scratch_record)
SAME_AT(SCRATCH_BASE, rocp_scratch, agent_id, scratch_record, agent_id)
SAME_AT(SCRATCH_BASE, rocp_scratch, queue_id, scratch_record, queue_id)
AT(scratch_record, correlation_id.internal, ROCP_SCRATCH_CORRELATION_AT(VERSION), 8)
AT(scratch_record, flags, ROCP_SCRATCH_FLAGS_AT(VERSION), 4)

#if VERSION >= 600
typedef rocprofiler_buffer_tracing_memory_allocation_record_t allocation_record;
#define ALLOCATION(field) SAME_AT(ROCP_ALLOCATION_AT(VERSION), rocp_allocation, field, allocation_record, field)
ROCP_CONSTANTS_6_4(CONSTANT)
HEAD(allocation_record) SPAN(ROCP_ALLOCATION_AT(VERSION), rocp_allocation, allocation_record)
ALLOCATION(agent_id) ALLOCATION(address) ALLOCATION(allocation_size)
AT(allocation_record, correlation_id.internal, ROCP_ALLOCATION_CORRELATION, 8)
#endif

#if VERSION < 500
#define OUR_COUNTED rocp_counted_6_2
typedef rocprofiler_profile_counting_dispatch_data_t counted;
#else
#define OUR_COUNTED rocp_counted
typedef rocprofiler_dispatch_counting_service_data_t counted;
SAME(rocp_counted, counted, start_timestamp)
#endif
CORRELATION(OUR_COUNTED, counted) SAME(OUR_COUNTED, counted, dispatch_info.size)
CHECK(sizeof(struct OUR_COUNTED) == sizeof(counted))
SAME(rocp_counter_value, rocprofiler_record_counter_t, id)
SAME(rocp_counter_value, rocprofiler_record_counter_t, counter_value)
CHECK(ROCP_COUNTER_VALUE_SIZE(VERSION) == sizeof(rocprofiler_record_counter_t))
SAME(rocp_counter_info, rocprofiler_counter_info_v0_t, name)
CHECK(sizeof(struct rocp_counter_info) == sizeof(rocprofiler_counter_info_v0_t))
SAME(rocp_dimension, rocprofiler_record_dimension_info_t, name)
SAME(rocp_dimension, rocprofiler_record_dimension_info_t, id)
CHECK(sizeof(struct rocp_dimension) == sizeof(rocprofiler_record_dimension_info_t))

#define TOOL(field) SAME(rocp_tool, rocprofiler_tool_configure_result_t, field)
TOOL(size) TOOL(initialize) TOOL(finalize) TOOL(tool_data)
CHECK(sizeof(struct rocp_tool) == sizeof(rocprofiler_tool_configure_result_t))

// Each function exists.
#define FUNCTION(name, parameters) CHECK(sizeof(&rocprofiler_##name))
ROCP_FUNCTIONS(FUNCTION)
#if VERSION < 500
#define COUNTER_FUNCTION(name, first_name, parameters) FUNCTION(first_name, parameters)
ROCP_COUNTER_FUNCTIONS(COUNTER_FUNCTION)
#elif VERSION >= 10000
#define COUNTER_FUNCTION(name, first_name, parameters) FUNCTION(name, parameters)
ROCP_COUNTER_FUNCTIONS(COUNTER_FUNCTION)
#else
FUNCTION(configure_callback_dispatch_counting_service, ()) FUNCTION(create_profile_config, ())
#endif
// clang-format on

#endif
