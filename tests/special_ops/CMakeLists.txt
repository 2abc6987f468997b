neurun_test(special_ops)
