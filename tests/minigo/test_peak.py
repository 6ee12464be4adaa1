import numpy as np

from minigo.inference import peak
from minigo.inference.staging import WIDTH


def test_each_chain_of_the_peak_does_all_its_own_work():
    starts = np.arange(peak._CHAINS * WIDTH, dtype=np.float32)
    memory = np.append(starts, np.ones(WIDTH, np.float32))
    peak._run(memory, 5)
    np.testing.assert_array_equal(memory[: len(starts)], starts + 5)
