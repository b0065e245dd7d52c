"""C prices a margin error, and gamma sets how far one sample's influence reaches. Writes c_and_gamma.png."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

from mercer import SVC, plot

X, y = make_moons(100, noise=0.28, random_state=3)
X_new, y_new = make_moons(2000, noise=0.28, random_state=4)

figure, panels = plt.subplots(2, 3, figsize=(11, 6), layout="constrained")
scores = {}
for row, C in zip(panels, (1, 100), strict=True):
    for ax, gamma in zip(row, (0.05, 2, 50), strict=True):
        model = SVC(C=C, gamma=gamma).fit(X, y)
        scores[C, gamma] = model.score(X, y), model.score(X_new, y_new)
        title = "C={}, gamma={}: train {:.2f}, new {:.2f}".format(C, gamma, *scores[C, gamma])
        plot.boundary(model, X, y, ax=ax, resolution=150).get_legend().remove()
        ax.set_title(title, fontsize="medium")
        ax.set(xlabel="", ylabel="", xticks=[], yticks=[])
        print(f"{title}, {len(model.support_)} support vectors")
figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
figure.savefig("c_and_gamma.png")
