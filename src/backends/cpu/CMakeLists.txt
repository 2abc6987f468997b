neurun_layer(cpu backends/cpu USES neurun_backend)
