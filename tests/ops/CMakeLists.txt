neurun_test(ops neurun_ops)
