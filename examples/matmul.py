"""A double-buffered multicast matmul. With a folder as its argument, it saves a synthetic trace."""

import sys

import npe

SIDE, BLOCKS, TILES, TILE_BYTES = 8, 8, 4, 2048


def matmul(device: str = "N150") -> npe.Program:
    program = npe.Program(device, name="Matmul")
    a, b, out = (program.buffer(name, TILE_BYTES) for name in ("a", "b", "out"))
    queues = {a: program.queue("a", slots=2), b: program.queue("b", slots=2)}
    for x, y in ((x, y) for x in range(SIDE) for y in range(SIDE)):
        # The first core of each row fetches and shares A; that of each column, B.
        feeds = [(a, "BRISC", y, (0, y), (SIDE - 1, y)), (b, "NCRISC", x, (x, 0), (x, SIDE - 1))]
        for source, proc, line, first, last in feeds:
            kernel, queue = program.kernel((x, y), proc), queues[source]
            for block in range(BLOCKS):
                kernel.reserve(queue)
                if (x, y) == first:
                    with kernel.zone(f"fetch {queue}"):
                        for tile in range(TILES):
                            kernel.read(source.page((line * BLOCKS + block) * TILES + tile))
                        kernel.read_barrier()
                    kernel.wait(f"{queue} room", SIDE - 1)
                    kernel.multicast(first, last, TILES * TILE_BYTES, signal=f"{queue} sent")
                else:
                    kernel.signal(f"{queue} room", first).wait(f"{queue} sent")
                kernel.push(queue)
        with program.kernel((x, y), "TRISC_1").repeat(BLOCKS) as math:
            math.wait_front("a").wait_front("b").compute(600).pop("a").pop("b")
        writer = program.kernel((x, y), "BRISC").reserve("a", 2)  # Until the last block is done.
        writer.write(out.page(y * SIDE + x)).write_barrier()
    return program


if __name__ == "__main__":
    print(matmul().simulate())
    if len(sys.argv) > 1:
        matmul().save_trace(sys.argv[1])
