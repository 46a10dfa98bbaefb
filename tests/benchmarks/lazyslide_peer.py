"""LazySlide's seconds a tile, at best, as its tutorial reads or embeds a slide. It runs in LazySlide's environment."""

import sys
import time

import lazyslide
import timm
from torchvision.transforms import v2
from wsidata import open_wsi


def tiled(path):
    slide = open_wsi(path, store=None)
    slide.set_mpp(slide.properties.mpp or float(slide.raw_properties["openslide.mpp-x"]))
    lazyslide.pp.find_tissues(slide)
    lazyslide.pp.tile_tissues(slide, 224, mpp=0.5, background_fraction=0.75)
    return slide


def read(path):
    slide = tiled(path)
    start = time.perf_counter()
    count = sum(tile.image.shape[0] > 0 for tile in slide.iter.tile_images("tiles"))
    return (time.perf_counter() - start) / count


def embed(path):
    import torch

    model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224).eval()
    colours = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    transform = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), colours])
    start = time.perf_counter()
    slide = tiled(path)
    lazyslide.tl.feature_extraction(slide, model, model_name="dinov2", transform=transform, pbar=False)
    return (time.perf_counter() - start) / len(slide["tiles"])


if __name__ == "__main__":
    work = {"read": read, "embed": embed}[sys.argv[1]]
    print(min(work(sys.argv[2]) for _ in range(2)))
