neurun_fuzzer(model model_fuzzer.cc neurun_api
              SEEDS ${NEURUN_VENV_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/write_seeds.py)
neurun_fuzzer(nnapi "nnapi/nnapi_fuzzer.cc;nnapi/model_maker.cc" neurun_nnapi)
