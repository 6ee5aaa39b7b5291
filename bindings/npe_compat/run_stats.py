"""The results of a folder of traces, as tt-metal looks them up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .stats import DeviceStats

CHIP_BITS = 10  # A program's id is its op's, followed by its chip's.


@dataclass(frozen=True)
class OpUID:
    ttnn_op_id: int
    metal_trace_id: int | None = None


class Stats:
    @dataclass
    class Datapoint:
        op_name: str
        op_uid: OpUID
        device_id: int
        result: DeviceStats

    def __init__(self) -> None:
        self.datapoints: dict[tuple[OpUID, int], Stats.Datapoint] = {}
        # Old profilers put no chip in the id, so there it is known only from the file's name.
        self._key_of_program: dict[OpUID, tuple[OpUID, int]] = {}

    def __iter__(self) -> Iterator[tuple[tuple[OpUID, int], Datapoint]]:
        return iter(self.datapoints.items())

    def addDatapoint(
        self, op_name: str, op_uid: OpUID, device_id: int, result: DeviceStats
    ) -> None:
        self.datapoints[op_uid, device_id] = Stats.Datapoint(op_name, op_uid, device_id, result)

    def getDatapointByID(
        self,
        program_runtime_id: int,
        metal_trace_id: int | None = None,
        metal_trace_replay_session_id: int | None = None,
    ) -> Datapoint | None:
        """None for anything unknown: an exception here would cost the user the whole report."""
        try:
            program = int(program_runtime_id) & 0xFFFF_FFFF
            trace = None
            if metal_trace_id is not None and metal_trace_replay_session_id is not None:
                trace = int(metal_trace_id) << 32 | int(metal_trace_replay_session_id)
        except (TypeError, ValueError, OverflowError):
            return None
        op_id, chip = divmod(program, 1 << CHIP_BITS)
        usual_key = (OpUID(op_id, trace), chip)
        return self.datapoints.get(self._key_of_program.get(OpUID(program, trace), usual_key))

    def _active(self) -> list[DeviceStats]:
        return [point.result for point in self.datapoints.values() if point.result.golden_cycles]

    def _weighted(self, value: Callable[[DeviceStats], float]) -> float:
        total = sum(value(result) * result.golden_cycles for result in self._active())
        return total / (self.getCycles() or 1)

    def _errors(self) -> list[float]:
        moving = (result for result in self._active() if result.estimated_cycles)
        return sorted(abs(result.cycle_prediction_error) for result in moving) or [0.0]

    def getSortedEvents(self) -> list[Datapoint]:
        return sorted(self.datapoints.values(), key=lambda point: -point.result.golden_cycles)

    def getCycles(self) -> int:
        return sum(result.golden_cycles for result in self._active())

    def getAvgLinkUtil(self) -> float:
        utils = [result.overall_avg_link_util for result in self._active()]
        return sum(utils) / (len(utils) or 1)

    def getWeightedAvgLinkUtil(self) -> float:
        return self._weighted(lambda result: result.overall_avg_link_util)

    def getWeightedAvgDramBWUtil(self) -> float:
        return self._weighted(lambda result: result.dram_bw_util)

    def getWeightedAvgEthBWUtil(self) -> float:
        return self._weighted(DeviceStats.getAggregateEthBwUtil)

    def getAvgError(self) -> float:
        return sum(self._errors()) / len(self._errors())

    def getErrorPercentiles(self) -> dict[str, float]:
        errors = self._errors()
        quartiles = {f"{p}th_percentile": errors[len(errors) * p // 100] for p in (25, 50, 75)}
        return quartiles | {"worst": errors[-1]}
