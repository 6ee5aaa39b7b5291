"""A ttnn matmul, predicted from its call. With a file as its argument, it saves the op file."""

import sys

import npe

if __name__ == "__main__":
    op = npe.ops.matmul([8, 128, 768], [768, 768], device="N150")
    print(op.simulate())
    if len(sys.argv) > 1:
        op.save(sys.argv[1])
