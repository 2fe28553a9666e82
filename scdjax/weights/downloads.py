"""An encoder's pretrained weights, from Hugging Face or from a file that its spec names."""

import logging

from etils import epath

from scdjax import files
from scdjax.errors import UserError
from scdjax.models.encoder import encoder_spec
from scdjax.weights.model_file import FILE_NAME

log = logging.getLogger(__name__)


def download(name: str) -> epath.Path:
    """Once the weights are in Hugging Face's cache, the network is not asked again."""
    source = encoder_spec(name).weights
    if source is None:
        raise UserError(f"The encoder {name} has no pretrained weights. Set init=random, or init to a file of them.")
    if files.resolve(source).is_file():
        return files.resolve(source)
    import huggingface_hub as hub

    try:
        if isinstance(cached := hub.try_to_load_from_cache(source, FILE_NAME), str):
            return epath.Path(cached)
        # One request first: offline, the download itself would retry for over twenty seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(source, FILE_NAME), timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
        log.info("Downloading %s from huggingface.co/%s, once.", name, source)
        return epath.Path(hub.hf_hub_download(source, FILE_NAME))
    except Exception as error:  # which errors a dead connection raises depends on the hub's HTTP library
        raise UserError(
            f"The weights of {name} could not be downloaded from huggingface.co/{source} ({type(error).__name__}). "
            f"Connect once, or fetch its {FILE_NAME} elsewhere and give that file as `init` or as the model."
        ) from None
