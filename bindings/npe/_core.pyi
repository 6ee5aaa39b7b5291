from collections.abc import Callable

Reply = tuple[str, str, list[bytes]]
Service = Callable[[str, list[bytes], Callable[[float], None] | None], Reply]

list_ops: Service
analyze: Service
run_program: Service
run_workload: Service
describe_device: Service
run_patterns: Service
calibrate: Service
fabric_paths: Service
