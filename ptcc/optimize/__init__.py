def optimize(program, exporting):
    from ptcc import ir

    return program
