"""Running one workload. Failures are returned, as in tt-npe."""

import copy
import os
import time
from dataclasses import dataclass, field
from typing import cast

import npe
from npe import _core
from npe._support.types import Model

from . import MOST_TIMELINE_STEPS, demand_in_bytes_by_default, log
from .stats import WHOLE_MESH, Stats, per_chip_stats, whole_mesh_stats
from .workload import Workload, device_for, document_of


@dataclass
class Config:
    device_name: str = "wormhole_b0"
    congestion_model_name: str = "fast"
    cycles_per_timestep: int = 128
    workload_json_filepath: str = ""
    timeline_filepath: str = ""
    topology_json: str = ""
    soc_descriptor_file: str = ""
    infer_injection_rate_from_src: bool = True
    estimate_cong_impact: bool = True
    workload_is_noc_trace: bool = False
    emit_timeline_file: bool = False
    compress_timeline_output_file: bool = False
    use_legacy_timeline_format: bool = False
    remove_localized_unicast_transfers: bool = False
    scale_workload_schedule: float = 0.0
    timeline_split_threshold_timesteps: int = 10000
    timeline_demand_in_bytes: bool = field(default_factory=demand_in_bytes_by_default)
    _verbosity: int = 0

    def set_verbosity_level(self, level: int) -> None:
        self._verbosity = min(3, max(0, level))


class Failure:
    """tt-npe calls it `Exception`, but it is a plain value."""

    def __init__(self, code: str = "UNDEF", detail: str = "") -> None:
        self._text = f"{code} - {detail}" if detail else code

    def err(self) -> str:
        return self._text

    __str__ = __repr__ = err


class API:
    def __init__(self, cfg: Config) -> None:
        if cfg.congestion_model_name not in ("fast", "detailed", "none"):
            raise npe.InputError(f"'{cfg.congestion_model_name}' is not fast, detailed or none")
        if cfg.cycles_per_timestep < 1:
            raise npe.InputError("cycles_per_timestep must be at least 1")
        self._config = copy.copy(cfg)
        self._device = npe.Device(device_for(cfg.device_name))

    def runNPE(self, workload: Workload) -> Stats | Failure:
        try:
            return self._run(workload)
        except npe.SimulationError as error:
            return Failure("EXCEEDED_SIM_CYCLE_LIMIT", str(error))
        except npe.DeviceError as error:
            return Failure("DEVICE_MODEL_INIT_FAILED", str(error))
        except npe.OutputError as error:
            return Failure("INVALID_CONFIG", str(error))
        except (npe.Error, TypeError, ValueError) as error:
            code = "TRACE_INGEST_FAILED" if workload._trace_file else "WORKLOAD_VALIDATION_FAILED"
            return Failure(code, str(error))

    def _timeline_file(self) -> str | None:
        config = self._config
        if not config.emit_timeline_file:
            return None
        source = os.path.splitext(os.path.basename(config.workload_json_filepath))[0]
        path = os.fspath(config.timeline_filepath) or f"npe_timeline{source and '_'}{source}.npeviz"
        needs_suffix = config.compress_timeline_output_file and not path.endswith(".zst")
        return path + ".zst" if needs_suffix else path

    def _check(self, workload: Workload) -> None:
        if workload._spans_chips:
            raise npe.InputError("both ends of a transfer must be on one chip")
        if workload._trace_file and workload._phases:
            raise npe.InputError("phases cannot be added to a trace")
        for phase in workload._phases:
            if any(transfer.get("device_id", 0) >= self._device.chips for transfer in phase):
                raise npe.InputError(f"{self._device.name} has only {self._device.chips} chip(s)")

    def _load(self, workload: Workload, model: Model) -> npe.FrozenProgram:
        config, trace = self._config, workload._trace_file
        folder = os.path.dirname(trace or "")
        loader = _core.Loader(folder, self._device, None, config.topology_json or None)
        if trace:
            files = _core.find_ops(trace, False)[1][0]
            return loader.load(files, "closed", {"model": model, "keep_details": True}, None)
        link_rate = self._device.constant("flit_bytes")
        paced_below = 0 if config.infer_injection_rate_from_src else link_rate
        return _core.load_workload(loader, document_of(workload, paced_below))

    def _run(self, workload: Workload) -> Stats:
        config = self._config
        self._check(workload)
        started = time.perf_counter()
        model = cast(Model, config.congestion_model_name)
        program = _core.with_tt_npe_options(
            self._load(workload, model),
            config.scale_workload_schedule or 0,
            bool(config.remove_localized_unicast_transfers),
        )
        run = npe.simulate(program, model=model)
        op = run.statistics(keep_transfers=False, most_links=0)
        if file := self._timeline_file():
            options = {
                "step_cycles": config.cycles_per_timestep,
                "most_steps": MOST_TIMELINE_STEPS,
                "split_steps": config.timeline_split_threshold_timesteps,
                "compress": bool(config.compress_timeline_output_file),
                "legacy": bool(config.use_legacy_timeline_format),
                "demand_in_bytes": bool(config.timeline_demand_in_bytes),
            }
            _core.write_timeline(run, file, options, None)
        loads = _core.chip_loads(run, config.cycles_per_timestep, None)
        for warning in op.warnings:
            log.warning("%s: %s", warning.code, warning.message)
        elapsed_s = time.perf_counter() - started
        chips = per_chip_stats(op, loads, range(self._device.chips), elapsed_s, workload._golden)
        if not config.estimate_cong_impact:
            for chip in chips.values():
                chip.estimated_cong_free_cycles = 0
        stats = Stats()
        stats.per_device_stats = chips | {WHOLE_MESH: whole_mesh_stats(list(chips.values()))}
        return stats


def InitAPI(cfg: Config) -> API | None:
    try:
        return API(cfg)
    except npe.Error as error:
        log.error("%s", error)
        return None
