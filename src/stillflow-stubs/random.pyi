# Written by `python tools/write_stubs.py`.
from stillflow.api.nn.candidates import (all_candidate_sampler as all_candidate_sampler,
    fixed_unigram_candidate_sampler as fixed_unigram_candidate_sampler)
from stillflow.api.random import sampling as _api_random_sampling
from stillflow.api.random.sampling import (categorical as categorical, multinomial as multinomial,
    stateless_categorical as stateless_categorical, stateless_multinomial as stateless_multinomial,
    stateless_normal as stateless_normal, stateless_truncated_normal as stateless_truncated_normal,
    stateless_uniform as stateless_uniform, truncated_normal as truncated_normal)
from stillflow.api.random.seeds import get_seed as get_seed, set_random_seed as set_random_seed
from stillflow.nn import (learned_unigram_candidate_sampler as learned_unigram_candidate_sampler,
    log_uniform_candidate_sampler as log_uniform_candidate_sampler,
    uniform_candidate_sampler as uniform_candidate_sampler)
gamma = _api_random_sampling.random_gamma
normal = _api_random_sampling.random_normal
poisson = _api_random_sampling.random_poisson
shuffle = _api_random_sampling.random_shuffle
uniform = _api_random_sampling.random_uniform
