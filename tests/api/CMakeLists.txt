neurun_test(api neurun neurun_import neurun_options ${ZIP_LIBRARY})
target_sources(api_test PRIVATE ../import/model_file.cc)
