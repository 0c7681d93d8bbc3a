from .config import CloudConfig as CloudConfig
from .importing import import_yah as import_yah
from .infra import MachineConfig as MachineConfig
from .required import RequiredSpec as RequiredSpec
from .roots import is_workspace as is_workspace
from .selecting import PlacementError as PlacementError
from .specs import WorkloadSpec as WorkloadSpec
