find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

neurun_layer(base base USES fmt::fmt Threads::Threads)
neurun_layer(tensor tensor USES neurun_base)
neurun_layer(ops ops RECURSE USES neurun_tensor)
neurun_layer(graph graph USES neurun_ops)
neurun_layer(backend backend USES neurun_graph)

neurun_layer(options api/options USES neurun_backend $<TARGET_NAME_IF_EXISTS:neurun_exec>
             $<TARGET_NAME_IF_EXISTS:neurun_reference> $<TARGET_NAME_IF_EXISTS:neurun_cpu>)
