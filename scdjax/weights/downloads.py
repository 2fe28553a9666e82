"""Pretrained weights from Hugging Face."""

from etils import epath

from scdjax.errors import UserError
from scdjax.weights.model_file import FILE_NAME

REPOSITORIES = {
    **{name: f"timm/{name}.tv_in1k" for name in ("resnet18", "resnet34", "resnet50", "vgg16")},
    "dinov2_small": "facebook/dinov2-small",
    "dinov2_base": "facebook/dinov2-base",
}


def download(name: str) -> epath.Path:
    """A pretrained encoder's weights. Once they are in Hugging Face's cache, the network is not asked again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if name not in REPOSITORIES:
        raise UserError(
            f"There are no pretrained weights for model.encoder={name}; there are for {', '.join(REPOSITORIES)}."
        )
    repository = REPOSITORIES[name]
    if isinstance(cached := try_to_load_from_cache(repository, FILE_NAME), str):
        return epath.Path(cached)
    try:
        return epath.Path(hf_hub_download(repository, FILE_NAME))
    except Exception as error:  # which errors a dead connection raises depends on the hub's HTTP library
        raise UserError(
            f"The weights of {name} could not be downloaded from huggingface.co/{repository} "
            f"({type(error).__name__}). Connect once, or fetch its {FILE_NAME} elsewhere and give that file as `init` "
            "or as the model."
        ) from None
