"""Short names for well-known encoders, with what their makers say each one needs."""

from dataclasses import dataclass, field
from typing import Any

from coverslip.config.encoder import Deviation, Mean

HALF = (0.5, 0.5, 0.5)
H_OPTIMUS_COLOURS = ((0.707223, 0.578729, 0.703617), (0.211883, 0.230117, 0.177517))
HIBOU_COLOURS = ((0.7068, 0.5755, 0.722), (0.195, 0.2316, 0.1816))
SWIGLU = {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
LAYER_SCALE = {"init_values": 1e-5}
UNI2_H = {"patch_size": 14, "depth": 24, "num_heads": 24, "embed_dim": 1536, "mlp_ratio": 5.33334, "reg_tokens": 8}


@dataclass(frozen=True)
class Known:
    name: str  # in full
    mean: Mean | None = None
    std: Deviation | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    pooling: str = "own"


KNOWN = {
    "dinov2-small": Known("hf-hub:timm/vit_small_patch14_dinov2.lvd142m"),
    "uni": Known("hf-hub:MahmoodLab/UNI", arguments=LAYER_SCALE),
    "uni2-h": Known("hf-hub:MahmoodLab/UNI2-h", arguments=UNI2_H | LAYER_SCALE | SWIGLU | {"no_embed_class": True}),
    "virchow": Known("hf-hub:paige-ai/Virchow", arguments=SWIGLU, pooling="class_and_mean"),
    "virchow2": Known("hf-hub:paige-ai/Virchow2", arguments=SWIGLU, pooling="class_and_mean"),
    "h-optimus-0": Known("hf-hub:bioptimus/H-optimus-0", *H_OPTIMUS_COLOURS, LAYER_SCALE),
    "h-optimus-1": Known("hf-hub:bioptimus/H-optimus-1", *H_OPTIMUS_COLOURS, LAYER_SCALE),
    "prov-gigapath": Known("hf-hub:prov-gigapath/prov-gigapath"),
    "kaiko-b16": Known("hf-hub:1aurent/vit_base_patch16_224.kaiko_ai_towards_large_pathology_fms", HALF, HALF),
    "midnight": Known("hf-hub:kaiko-ai/midnight", HALF, HALF, pooling="class_and_mean"),
    "phikon": Known("hf-hub:owkin/phikon"),
    "phikon-v2": Known("hf-hub:owkin/phikon-v2"),
    "hibou-b": Known("hf-hub:histai/hibou-b", *HIBOU_COLOURS, {"trust_remote_code": True}),
    "hibou-l": Known("hf-hub:histai/hibou-L", *HIBOU_COLOURS, {"trust_remote_code": True}),
}
