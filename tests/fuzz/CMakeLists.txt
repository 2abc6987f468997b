neurun_fuzzer(model model_fuzzer.cc neurun_api
              SEEDS ${NEURUN_VENV_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/write_seeds.py)
