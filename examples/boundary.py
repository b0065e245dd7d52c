"""The picture in the README: a boundary, its margins, and the three kinds of support vector. Writes boundary.png."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons

from mercer import SVC, plot

X, labels = make_moons(160, noise=0.22, random_state=1)
y = np.array(["first class", "second class"])[labels]
model = SVC(C=5, gamma=1.2).fit(X, y)

figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
plot.boundary(model, X, y, ax=ax).set(xlabel="", ylabel="", xticks=[], yticks=[])
ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False, fontsize="small", handletextpad=0.1)
figure.savefig("boundary.png", dpi=110)
print(f"{len(model.support_)} of {len(X)} samples are support vectors")
