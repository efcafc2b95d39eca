// Holds vendor/cupti_profiler_abi.h against NVIDIA's headers. The fake profiler checks the size given to each call.
#include "vendor/cupti_profiler_abi.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#define SAME(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)
#define FIELD_SIZE(type, field) sizeof(__typeof__(((type *)0)->field))
#define FIELD(ours, our_field, theirs, their_field)                                                                    \
    SAME(offsetof(struct ours, our_field), offsetof(CUpti_##theirs##_Params, their_field));                            \
    SAME(FIELD_SIZE(struct ours, our_field), FIELD_SIZE(CUpti_##theirs##_Params, their_field))

SAME(PROFILER_SUCCESS, CUPTI_SUCCESS);
SAME(PROFILER_NO_PRIVILEGE, CUPTI_ERROR_INSUFFICIENT_PRIVILEGES);
SAME(PROFILER_TYPE_RANGE, CUPTI_PROFILER_TYPE_RANGE_PROFILER);
SAME(PROFILER_AUTO_RANGE, CUPTI_AutoRange);
SAME(PROFILER_KERNEL_REPLAY, CUPTI_KernelReplay);
SAME(PROFILER_TYPE_RANGE, CUPTI_PROFILER_RANGE_PROFILING);
SAME(SUPPORT_ABSENT, CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED);
SAME(SUPPORT_DISABLED, CUPTI_PROFILER_CONFIGURATION_DISABLED);
SAME(METRIC_COUNTER, CUPTI_METRIC_TYPE_COUNTER);
SAME(METRIC_RATIO, CUPTI_METRIC_TYPE_RATIO);
SAME(METRIC_THROUGHPUT, CUPTI_METRIC_TYPE_THROUGHPUT);

FIELD(profiler_chip_name, device, Device_GetChipName, deviceIndex);
FIELD(profiler_chip_name, chip, Device_GetChipName, pChipName);
FIELD(profiler_availability, context, Profiler_GetCounterAvailability, ctx);
FIELD(profiler_availability, image_size, Profiler_GetCounterAvailability, counterAvailabilityImageSize);
FIELD(profiler_availability, image, Profiler_GetCounterAvailability, pCounterAvailabilityImage);
#if CUPTI_API_VERSION >= 130100
FIELD(profiler_availability, with_device_level, Profiler_GetCounterAvailability, bAllowDeviceLevelCounters);
#endif
FIELD(profiler_support, device, Profiler_DeviceSupported, cuDevice);
FIELD(profiler_support, overall, Profiler_DeviceSupported, isSupported);
FIELD(profiler_support, architecture, Profiler_DeviceSupported, architecture);
FIELD(profiler_support, sli, Profiler_DeviceSupported, sli);
FIELD(profiler_support, virtual_gpu, Profiler_DeviceSupported, vGpu);
FIELD(profiler_support, confidential_computing, Profiler_DeviceSupported, confidentialCompute);
FIELD(profiler_support, mining_processor, Profiler_DeviceSupported, cmp);
FIELD(profiler_support, wsl, Profiler_DeviceSupported, wsl);
FIELD(profiler_support, api, Profiler_DeviceSupported, api);
FIELD(host_chips, count, Profiler_Host_GetSupportedChips, numChips);
FIELD(host_chips, chips, Profiler_Host_GetSupportedChips, ppChipNames);
FIELD(host_initialize, profiler_type, Profiler_Host_Initialize, profilerType);
FIELD(host_initialize, chip, Profiler_Host_Initialize, pChipName);
FIELD(host_initialize, availability, Profiler_Host_Initialize, pCounterAvailabilityImage);
FIELD(host_initialize, host, Profiler_Host_Initialize, pHostObject);
FIELD(profiler_object, object, RangeProfiler_Start, pRangeProfilerObject);
FIELD(host_base_metrics, host, Profiler_Host_GetBaseMetrics, pHostObject);
FIELD(host_base_metrics, type, Profiler_Host_GetBaseMetrics, metricType);
FIELD(host_base_metrics, names, Profiler_Host_GetBaseMetrics, ppMetricNames);
FIELD(host_base_metrics, count, Profiler_Host_GetBaseMetrics, numMetrics);
FIELD(host_suffixes, host, Profiler_Host_GetSubMetrics, pHostObject);
FIELD(host_suffixes, type, Profiler_Host_GetSubMetrics, metricType);
FIELD(host_suffixes, name, Profiler_Host_GetSubMetrics, pMetricName);
FIELD(host_suffixes, count, Profiler_Host_GetSubMetrics, numOfSubmetrics);
FIELD(host_suffixes, suffixes, Profiler_Host_GetSubMetrics, ppSubMetrics);
FIELD(host_properties, host, Profiler_Host_GetMetricProperties, pHostObject);
FIELD(host_properties, name, Profiler_Host_GetMetricProperties, pMetricName);
FIELD(host_properties, description, Profiler_Host_GetMetricProperties, pDescription);
FIELD(host_properties, type, Profiler_Host_GetMetricProperties, metricType);
FIELD(host_add_metrics, host, Profiler_Host_ConfigAddMetrics, pHostObject);
FIELD(host_add_metrics, names, Profiler_Host_ConfigAddMetrics, ppMetricNames);
FIELD(host_add_metrics, count, Profiler_Host_ConfigAddMetrics, numMetrics);
FIELD(host_config, host, Profiler_Host_GetConfigImage, pHostObject);
FIELD(host_config, image_size, Profiler_Host_GetConfigImage, configImageSize);
FIELD(host_config, image, Profiler_Host_GetConfigImage, pConfigImage);
FIELD(host_passes, image_size, Profiler_Host_GetNumOfPasses, configImageSize);
FIELD(host_passes, image, Profiler_Host_GetNumOfPasses, pConfigImage);
FIELD(host_passes, passes, Profiler_Host_GetNumOfPasses, numOfPasses);
FIELD(host_evaluate, host, Profiler_Host_EvaluateToGpuValues, pHostObject);
FIELD(host_evaluate, data, Profiler_Host_EvaluateToGpuValues, pCounterDataImage);
FIELD(host_evaluate, data_size, Profiler_Host_EvaluateToGpuValues, counterDataImageSize);
FIELD(host_evaluate, range, Profiler_Host_EvaluateToGpuValues, rangeIndex);
FIELD(host_evaluate, names, Profiler_Host_EvaluateToGpuValues, ppMetricNames);
FIELD(host_evaluate, count, Profiler_Host_EvaluateToGpuValues, numMetrics);
FIELD(host_evaluate, values, Profiler_Host_EvaluateToGpuValues, pMetricValues);
FIELD(range_enable, context, RangeProfiler_Enable, ctx);
FIELD(range_enable, profiler, RangeProfiler_Enable, pRangeProfilerObject);
FIELD(range_data_size, profiler, RangeProfiler_GetCounterDataSize, pRangeProfilerObject);
FIELD(range_data_size, names, RangeProfiler_GetCounterDataSize, pMetricNames);
FIELD(range_data_size, count, RangeProfiler_GetCounterDataSize, numMetrics);
FIELD(range_data_size, most_ranges, RangeProfiler_GetCounterDataSize, maxNumOfRanges);
FIELD(range_data_size, most_nodes, RangeProfiler_GetCounterDataSize, maxNumRangeTreeNodes);
FIELD(range_data_size, data_size, RangeProfiler_GetCounterDataSize, counterDataSize);
FIELD(range_data_reset, profiler, RangeProfiler_CounterDataImage_Initialize, pRangeProfilerObject);
FIELD(range_data_reset, data_size, RangeProfiler_CounterDataImage_Initialize, counterDataSize);
FIELD(range_data_reset, data, RangeProfiler_CounterDataImage_Initialize, pCounterData);
FIELD(range_config, profiler, RangeProfiler_SetConfig, pRangeProfilerObject);
FIELD(range_config, config_size, RangeProfiler_SetConfig, configSize);
FIELD(range_config, config, RangeProfiler_SetConfig, pConfig);
FIELD(range_config, data_size, RangeProfiler_SetConfig, counterDataImageSize);
FIELD(range_config, data, RangeProfiler_SetConfig, pCounterDataImage);
FIELD(range_config, range_mode, RangeProfiler_SetConfig, range);
FIELD(range_config, replay_mode, RangeProfiler_SetConfig, replayMode);
FIELD(range_config, ranges_per_pass, RangeProfiler_SetConfig, maxRangesPerPass);
FIELD(range_config, nesting_levels, RangeProfiler_SetConfig, numNestingLevels);
FIELD(range_config, least_nesting_level, RangeProfiler_SetConfig, minNestingLevel);
FIELD(range_config, pass, RangeProfiler_SetConfig, passIndex);
FIELD(range_config, target_nesting_level, RangeProfiler_SetConfig, targetNestingLevel);
FIELD(range_stop, profiler, RangeProfiler_Stop, pRangeProfilerObject);
FIELD(range_stop, all_passes_submitted, RangeProfiler_Stop, isAllPassSubmitted);
FIELD(range_decode, profiler, RangeProfiler_DecodeData, pRangeProfilerObject);
FIELD(range_decode, dropped, RangeProfiler_DecodeData, numOfRangeDropped);
FIELD(range_data_info, data, RangeProfiler_GetCounterDataInfo, pCounterDataImage);
FIELD(range_data_info, data_size, RangeProfiler_GetCounterDataInfo, counterDataImageSize);
FIELD(range_data_info, ranges, RangeProfiler_GetCounterDataInfo, numTotalRanges);
