neurun_test(tflite_c tensorflowlite_c neurun_import neurun_exec neurun_reference)
target_sources(tflite_c_test PRIVATE ../import/model_file.cc)
