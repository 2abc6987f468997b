neurun_test(import neurun_import neurun_exec neurun_reference deps::minizip)
