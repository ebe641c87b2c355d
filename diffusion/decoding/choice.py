"""Which decoder suits a model and a request."""

from diffusion.decoding.beam_search import SAMPLING, BlockBeamSearch
from diffusion.decoding.causal_search import CausalBeamSearch
from diffusion.decoding.decoder import Decoder
from diffusion.decoding.dreamon import DreamOnDecoder
from diffusion.decoding.length_search import LengthSearch
from diffusion.decoding.query import Query
from diffusion.decoding.stack_search import StackSearch
from diffusion.models.model import Model


def decoder_for(model: Model, query: Query) -> Decoder:
    if query.request.length is None:
        if model.conventions.causal:
            request = query.request
            narrow = request.automatic or request.temperature >= SAMPLING or query.original
            return (CausalBeamSearch if narrow else StackSearch)(query, model)
        if model.end_predictor:
            return BlockBeamSearch(query, model)
        if resizing := model.conventions.resizing:
            return DreamOnDecoder(query, resizing)
    return LengthSearch(query)
