"""One walk of the core IR, for the stages that would each walk it to find a few nodes."""

from ptcc.compiler import ir


class Outline:
    """It is true until a pass changes the program."""

    __slots__ = ("definitions", "nodes", "program", "times_defined")

    def __init__(self, program: ir.Node) -> None:
        self.program = program
        self.nodes = [*ir.walk(program)]
        self.definitions = [node for node in self.nodes if type(node) is ir.Def]
        self.times_defined: dict[str, int] = {}
        for node in self.definitions:
            self.times_defined[node.name] = self.times_defined.get(node.name, 0) + 1
