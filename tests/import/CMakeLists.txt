find_library(ZIP_LIBRARY zip REQUIRED)
neurun_test(import neurun_import neurun_exec neurun_reference ${ZIP_LIBRARY})
