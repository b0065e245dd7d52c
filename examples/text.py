"""Sort generated messages by topic with a linear SVM, and ask which words it goes by."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from mercer import LinearSVC
from mercer.diagnostics import diagnose, explain

TOPICS = {
    "billing": "invoice refund charge card payment receipt price",
    "delivery": "parcel courier late address tracking arrived box",
    "login": "password account reset locked code email username",
}
FILLER = "please the my help today again thanks with about still order problem cannot need"

rng = np.random.default_rng(0)
labels = rng.choice(list(TOPICS), 600)
stray = " ".join(TOPICS.values()).split()
texts = [
    " ".join([*rng.choice(FILLER.split(), 8), *rng.choice(TOPICS[label].split(), 3), *rng.choice(stray, 2)])
    for label in labels
]

model = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(texts[:400], labels[:400])
diagnosis = diagnose(model, texts[:400], labels[:400], texts[400:], labels[400:])
explanation = explain(model, texts[400:], labels[400:], top=4, row=0)
print(diagnosis, explanation, f"Row 0 is: {texts[400]}", sep="\n\n")
