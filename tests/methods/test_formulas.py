"""Each method's loss against its formula, worked out with loops over plain numbers."""

import copy
import math

import numpy as np
import pytest
import torch
from samples import settings_for
from torch import nn

from pacflow.methods import PRETEXTS, build_method
from pacflow.methods.objective import StreamBatch
from pacflow.methods.perturbation import changed, steepest
from pacflow.methods.terms import divergence
from pacflow.standalone.classifier import Head

SIDE, WIDTH, CLASSES, TEMPERATURE, STD = 2, 6, 3, 0.3, 50.0
SIZES = {"source": 4, "labeled": 3, "unlabeled": 5, "target": 3}


class Linear(nn.Module):
    """A backbone whose gradients can be written down."""

    def __init__(self):
        super().__init__()
        self.register_buffer("std", torch.full((3, 1, 1), STD))
        self.layer = nn.Linear(3 * SIDE**2, WIDTH, bias=False)

    def forward(self, images):
        return self.layer(images.flatten(1))


class Case:
    def __init__(self, step=5, **values):
        torch.manual_seed(1)
        self.settings = settings_for({"data.source": "s", "data.unlabeled": "u", "train.steps": 20, **values})
        features, head = nn.Sequential(Linear()), Head(WIDTH, 0, CLASSES, TEMPERATURE)
        nn.init.normal_(head.output.weight)
        self.objective = PRETEXTS.get(values.get("pretext"), build_method)(features, head, self.settings)
        self.batch = {}
        for name, stream in self.objective.streams().items():
            size = SIZES[name.rpartition("/")[2]]
            views = [torch.randn(size, *[4] * (view == "rotations"), 3, SIDE, SIDE) for view in stream.views]
            self.batch[name] = StreamBatch(views, torch.arange(size) % CLASSES, torch.arange(size), size)
        self.A, self.W = (
            weight.detach().double().numpy().copy() for weight in (features[0].layer.weight, head.output.weight)
        )
        with torch.no_grad():
            self.objective.before_step(
                step, lambda role: (features(self.batch[role].views[0]), self.batch[role].labels)
            )

    def run(self, phase=0):
        """The sum that is minimised, and its gradients for the features and the head."""
        torch.manual_seed(2)
        self.objective.zero_grad()
        total = 0.0
        for _, value in self.objective.phases()[phase](self.batch):
            if value.requires_grad:
                value.backward()
                total += value.item()
        torch.manual_seed(2)
        return total, self.objective.features[0].layer.weight.grad, self.objective.head.output.weight.grad

    def x(self, name, view=0):
        return list(self.batch[name].views[view].flatten(-3).double().numpy())

    def f(self, name, view=0):
        return [self.A @ x for x in self.x(name, view)]

    def p(self, name, view=0):
        return [self.classify(f) for f in self.f(name, view)]

    def classify(self, f, W=None):
        return softmax((self.W if W is None else W) @ unit(f) / TEMPERATURE)

    def errors(self, name, view=0):
        return [-math.log(p[number % CLASSES]) for number, p in enumerate(self.p(name, view))]

    def supervised(self):
        return np.mean(self.errors("source") + self.errors("labeled"))

    def shifted(self, x, change):
        return x + change * STD * SIDE / 224

    def worst(self, x, loss, start=0.0):
        """By central differences."""
        steps = 1e-5 * np.eye(len(x))
        return unit(
            np.array(
                [loss(self.A @ self.shifted(x, start + d)) - loss(self.A @ self.shifted(x, start - d)) for d in steps]
            )
        )

    def vat(self, xs):
        losses = []
        for x, noise in zip(xs, noises(len(xs)), strict=True):
            clean = self.classify(self.A @ x)
            worst = self.worst(x, lambda f, clean=clean: kl(clean, self.classify(f)), 0.1 * noise)
            losses.append(kl(clean, self.classify(self.A @ self.shifted(x, 3.5 * worst))))
        return 0.01 * np.mean(losses)


def noises(count):
    return [unit(row) for row in torch.randn(count, 3, SIDE, SIDE).flatten(1).double().numpy()]


def unit(vector):
    return vector / math.sqrt(sum(vector**2))


def softmax(values):
    return np.exp(values) / sum(np.exp(values))


def kl(p, q):
    return sum(a * math.log(a / b) for a, b in zip(p, q, strict=True))


def entropy(p):
    return -sum(a * math.log(a) for a in p)


def close(value):
    return pytest.approx(value, rel=2e-3, abs=1e-6)


def test_ent_and_mme():
    ent, mme = Case(method="ent"), Case(method="mme")
    assert ent.run()[0] == mme.run()[0] == close(ent.supervised())
    (ent_loss, ent_features, ent_head), (mme_loss, mme_features, mme_head) = ent.run(1), mme.run(1)
    assert ent_loss == -mme_loss == close(0.1 * np.mean([entropy(p) for p in ent.p("unlabeled")]))
    torch.testing.assert_close((mme_features, mme_head), (ent_features, -ent_head))


@pytest.mark.parametrize(("method", "largest_product"), [("dann", 0), ("cdan", 4096), ("cdan", 1)])
def test_dann_and_cdan(monkeypatch, method, largest_product):
    monkeypatch.setattr("pacflow.methods.cdan._LARGEST_PRODUCT", largest_product)
    case = Case(method=method)
    objective = case.objective.eval()

    def domain_loss(name):
        mistakes, weights = [], []
        for f, p in zip(case.f(name), case.p(name), strict=True):
            seen = f if method == "dann" else np.array([a * b for a in p for b in f])
            if largest_product == 1:
                seen = (f @ objective.feature_map.numpy()) * (p @ objective.class_map.numpy()) / 32
            is_source = 1 / (1 + math.exp(-objective.discriminator(torch.tensor(seen).float()).item()))
            mistakes.append(-math.log(is_source if name == "source" else 1 - is_source))
            weights.append(1 if method == "dann" else 1 + math.exp(-entropy(p)))
        return np.average(mistakes, weights=weights)

    loss, reversed_features, _ = case.run()
    assert loss == close(case.supervised() + (domain_loss("source") + domain_loss("unlabeled")) / 2)
    strength, judge = 2 / (1 + math.exp(-10 * 5 / 20)) - 1, objective.discriminator[0].weight.grad
    objective.strength.fill_(0)
    labels_alone = case.run()[1]
    objective.strength.fill_(-1)  # no reversal
    torch.testing.assert_close(reversed_features - labels_alone, -strength * (case.run()[1] - labels_alone))
    torch.testing.assert_close(objective.discriminator[0].weight.grad, judge)


def test_adr():
    case = Case(method="adr")

    def dropped(fs):
        masks = nn.functional.dropout(torch.ones(len(fs), WIDTH), 0.1).numpy()
        return [softmax(case.W @ (unit(f) * mask) / TEMPERATURE) for f, mask in zip(fs, masks, strict=True)]

    def supervised():
        labels = [0, 1, 2, 0, 0, 1, 2]
        return np.mean(
            [-math.log(p[y]) for p, y in zip(dropped(case.f("source") + case.f("labeled")), labels, strict=True)]
        )

    def sensitivity():
        return np.mean(
            [(kl(p, q) + kl(q, p)) / 2 for p, q in zip(*(dropped(case.f("unlabeled")) for _ in "ab"), strict=True)]
        )

    assert len(case.objective.phases()) == 6
    assert case.run(0)[0] == close(supervised())
    loss, features, head = case.run(1)
    assert (loss, features, head is None) == (close(supervised() - sensitivity()), None, False)
    loss, features, head = case.run(5)
    assert (loss, features is None, head) == (close(sensitivity()), False, None)
    assert loss > 0


def test_ape():
    case = Case(method="ape")
    known, unknown = ([unit(f) for f in fs] for fs in (case.f("source") + case.f("labeled"), case.f("unlabeled")))

    def kernel(these, those):
        return np.mean(
            [sum(math.exp(-sum((a - b) ** 2) / (2 * s * s)) for s in (1, 2, 5, 10)) for a in these for b in those]
        )

    sure = [-math.log(max(p)) for p in case.p("unlabeled") if entropy(p) < 0.5]
    assert 0 < len(sure) < 5
    attraction = kernel(known, known) + kernel(unknown, unknown) - 2 * kernel(known, unknown)
    assert case.run()[0] == close(case.supervised() + 10 * attraction + np.mean(sure))
    loss, terms = case.run(1)[0], []
    for x, noise in zip(case.x("labeled") + case.x("unlabeled"), noises(8), strict=True):
        worst = case.worst(x, lambda f: entropy(case.classify(f)), noise)
        terms.append(kl(softmax(case.A @ x), softmax(unit(case.A @ case.shifted(x, 25 * worst)))) / WIDTH)
    assert loss == close(10 * np.mean(terms))


def test_vat():
    case = Case(**{"method": "cr", "consistency.perturbation": "vat"})
    assert case.run()[0] - case.supervised() == close(case.vat(case.x("labeled") + case.x("unlabeled")))

    objective, images = case.objective, torch.randn(200, 3, SIDE, SIDE)
    clean = objective.logits(images).detach()
    worst = steepest(objective.features, images, lambda found: divergence(clean, objective.head(found)), 0.1)
    random = torch.tensor(np.array(noises(200))).float().view(images.shape)
    harm = [divergence(clean, objective.logits(changed(objective.features, images, r))) for r in (worst, random)]
    assert harm[0] > 3 * harm[1]


def test_biat():
    case = Case(method="biat")
    nn.init.normal_(case.objective.target_head.output.weight)
    own = case.objective.target_head.output.weight.detach().double().numpy()

    def after(name, judge, sign):
        losses = []
        for number, x in enumerate(case.x(name)):
            worst = case.worst(x, lambda f, y=number % CLASSES: -math.log(case.classify(f, judge)[y]))
            losses.append(-math.log(case.classify(case.A @ case.shifted(x, sign * 3.5 * worst))[number % CLASSES]))
        return np.mean(losses)

    target_head = np.mean([-math.log(case.classify(f, own)[y]) for y, f in enumerate(case.f("labeled"))])
    attacked = (after("source", case.W, 1) + after("labeled", case.W, 1)) / 2
    assert case.run()[0] == close((case.supervised() + attacked + target_head + after("source", own, -1)) / 4)
    assert case.run(1)[0] == close(
        case.vat(case.x("unlabeled")) - 0.1 * np.mean([entropy(p) for p in case.p("unlabeled")])
    )


def test_cdac(monkeypatch):
    case = Case(**{"method": "cdac", "cdac.top": 1, "cdac.threshold": 0.9})
    weak, strong, other = (case.p("unlabeled", view) for view in range(3))
    tops = [f.argmax() for f in case.f("unlabeled")]
    pairs = [weak[i] @ strong[j] if tops[i] == tops[j] else 1 - weak[i] @ strong[j] for i in range(5) for j in range(5)]
    pseudo = [-math.log(q[p.argmax()]) * (max(p) >= 0.9) for p, q in zip(weak, other, strict=True)]
    agreement = 30 * math.exp(-5 * (1 - 5 / 40) ** 2) * np.mean((np.array(strong) - other) ** 2)
    assert 0 < np.count_nonzero(pseudo) < 5
    assert case.run(1)[0] == close(np.mean(np.log(np.array(pairs) + 1e-7)) + np.mean(pseudo) + agreement)

    pairs_alone = Case(**{"method": "cdac", "cdac.top": 1, "cdac.threshold": 1, "cdac.weight": 0})
    _, features, head = pairs_alone.run(1)
    monkeypatch.setattr("pacflow.methods.cdac.reverse", lambda values: values)
    torch.testing.assert_close(pairs_alone.run(1)[1:], (-features, head))


def test_adamatch():
    case = Case(method="adamatch")
    source, weak = np.array(case.p("source")), np.array(case.p("unlabeled"))
    expected, seen = 0.999 / 3 + 0.001 * source.mean(axis=0), (127 / 3 + weak.mean(axis=0)) / 128
    aligned = [p * expected / seen / sum(p * expected / seen) for p in weak]
    pseudo = [
        -math.log(q[p.argmax()]) * (max(p) >= 0.9 * source.max(axis=1).mean())
        for p, q in zip(aligned, case.p("unlabeled", 1), strict=True)
    ]
    supervised = sum(np.mean(case.errors(name, view)) for name in ("source", "labeled") for view in (0, 1)) / 2
    assert any(pseudo)
    assert case.run()[0] == close(supervised + 0.5 * np.mean(pseudo))
    assert case.objective.target_shares.mean(dim=0).tolist() == close(seen)


def test_sla():
    before, case = Case(3, method="sla"), Case(4, method="sla")  # its warm-up is a fifth of the 20 steps
    assert before.run()[0] == close((np.mean(case.errors("source")) + np.mean(case.errors("labeled"))) / 2)
    centres = []
    for label in range(CLASSES):
        own = [f for f, p in zip(case.f("unlabeled"), case.p("unlabeled"), strict=True) if p.argmax() == label]
        centres.append(np.mean([unit(f) / TEMPERATURE for f in own or [case.f("labeled")[label]]], axis=0))
    losses = []
    for f, p, error in zip(case.f("source"), case.p("source"), case.errors("source"), strict=True):
        seen_as = softmax(np.array([-0.6 * math.dist(unit(f) / TEMPERATURE, centre) for centre in centres]))
        losses.append(0.7 * error - 0.3 * sum(seen_as * np.log(p)))
    assert case.run()[0] == close((np.mean(losses) + np.mean(case.errors("labeled"))) / 2)
    assert case.run(1)[0] == close(-0.1 * np.mean([entropy(p) for p in case.p("unlabeled")]))
    assert [case.objective.scheduled_step(step) for step in (3, 4, 9)] == [3, 0, 5]


def test_auxiliary_losses_join_the_first_update():
    case = Case(**{"method": "mme", "auxiliary": "consistency,rotation", "consistency.threshold": 0.8})
    pairs = zip(case.p("consistency/unlabeled"), case.p("consistency/unlabeled", 1), strict=True)
    consistency = np.mean([-sum(p * np.log(q)) * (max(p) > 0.8) for p, q in pairs])
    turn_head = case.objective.turn_head.output.weight.detach().numpy()
    rotation = [
        np.mean(
            [-math.log(case.classify(case.A @ x[turn], turn_head)[turn]) for x in case.x(name) for turn in range(4)]
        )
        for name in ("rotation/source", "rotation/target")
    ]
    assert consistency > 0
    assert case.run()[0] == close(case.supervised() + consistency + np.mean(rotation))
    assert len(case.objective.phases()) == 2
    assert sum("layer.weight" in name for name in case.objective.state_dict()) == 1


def test_moco():
    case = Case(**{"pretext": "moco", "moco.queue": 10, "moco.momentum": 0.9})
    nn.init.normal_(case.objective.keys[0].layer.weight)
    slow = 0.9 * case.objective.keys[0].layer.weight.numpy() + 0.1 * case.A
    queue, keys = (
        case.objective.queue.numpy().copy(),
        [unit(slow @ x) for x in case.x("source", 1) + case.x("target", 1)],
    )
    pairs = zip(case.f("source") + case.f("target"), keys, strict=True)
    assert case.run()[0] == close(
        np.mean([-math.log(softmax(np.array([key, *queue]) @ unit(f) / 0.05)[0]) for f, key in pairs])
    )
    assert np.allclose(case.objective.queue, [*keys, *queue[:3]], atol=1e-5)


def test_simsiam():
    case = Case(**{"pretext": "simsiam", "simsiam.width": 8})
    twin = copy.deepcopy(case.objective)
    z = [twin.projector(twin.features(torch.cat([drawn.views[v] for drawn in case.batch.values()]))) for v in (0, 1)]
    cosines = [
        a @ b / a.norm() / b.norm()
        for v in (0, 1)
        for a, b in zip(twin.predictor(z[v]), z[1 - v].detach(), strict=True)
    ]
    (expected := -sum(cosines) / len(cosines)).backward()
    loss, features, _ = case.run()
    assert loss == close(expected.item())
    torch.testing.assert_close(features, twin.features[0].layer.weight.grad)
