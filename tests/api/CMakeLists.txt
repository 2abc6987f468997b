neurun_test(api neurun_api)
target_sources(api_test PRIVATE ../import/model_file.cc)
