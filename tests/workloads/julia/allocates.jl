# Each site allocates in one way, on the line of its name. For each line of input, all run in tasks,
# and print their name, their line, and their bytes as Julia counts them.

mutable struct Node
    value::Int
    next::Union{Node,Nothing}
end

const SINK = Ref{Any}(nothing)
const KEPT = Any[]
@noinline use(object) = (SINK[] = object; nothing)

@noinline objects(n) = for i in 1:n use(Node(i, nothing)) end
@noinline boxes(n) = for i in 1:n use(Base.inferencebarrier(sqrt)(1.0i)) end
@noinline strings(n) = for i in 1:n use(Base._string_n(300 + i % 1500)) end
@noinline small_arrays(n) = for i in 1:n use(Vector{Int}(undef, 10 + i % 100)) end
@noinline big_objects(n) = for i in 1:n÷10 use(Base._string_n(1 << 14)) end
@noinline buffers(n) = for i in 1:n÷10 use(Vector{UInt8}(undef, 1 << 16)) end
@noinline kept_buffers(n) = for i in 1:n÷100 push!(KEPT, Vector{UInt8}(undef, 1 << 16)) end

const SITES = (objects, boxes, strings, small_arrays, big_objects, buffers, kept_buffers)

function run_sites(n, out = stdout)
    for site in SITES
        bytes = fetch(Threads.@spawn @allocated site(n))
        println(out, "truth $site $(first(methods(site)).line) $bytes")
    end
    use(nothing)
    GC.gc()
    GC.gc()
end

sizehint!(KEPT, 10_000)
# This compiles all that they call.
run_sites(100, devnull)
println("ready")
for line in eachline()
    run_sites(parse(Int, line))
    println("finished")
end
