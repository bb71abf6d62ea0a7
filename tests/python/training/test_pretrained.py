"""Fine-tunes a real model, which it downloads from Hugging Face."""

import copy
import itertools

import torch
import transformers

import blasd.torch

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SUBJECTS = ["The film", "Our dinner", "This hotel", "Her speech"]
VERDICTS = [["was dreadful", "bored us all"], ["was wonderful", "made my day"]]
MAX_NORM = 0.1


def fine_tune(model, batches, clip):
    # Adam would hide a wrong factor.
    optimizer = torch.optim.SGD(model.parameters(), lr=0.2)
    history = []
    for batch in itertools.islice(itertools.cycle(batches), 50):
        optimizer.zero_grad()
        loss = model(**batch).loss
        loss.backward()
        history.append([loss.item(), clip(model.parameters(), MAX_NORM).item()])
        optimizer.step()
    return torch.tensor(history).T


def test_fifty_steps_follow_pytorchs_loss():
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    batches = []
    for subject in SUBJECTS:
        texts = [f"{subject} {verdict}." for verdict in itertools.chain(*VERDICTS)]
        tokens = tokenizer(texts, padding=True, return_tensors="pt")
        batches.append({**tokens, "labels": torch.tensor([0, 0, 1, 1])})

    losses, norms = fine_tune(copy.deepcopy(model), batches, blasd.torch.clip_grad_norm_)
    their_losses, their_norms = fine_tune(model, batches, torch.nn.utils.clip_grad_norm_)
    print(
        f"loss {losses[0]:.4f} to {losses[-1]:.4f}, {(losses - their_losses).abs().max():.1e} off"
    )
    assert (norms > MAX_NORM).sum() > 25
    assert losses[-1] < losses[0] / 2
    torch.testing.assert_close(losses, their_losses, rtol=1e-3, atol=0)
    torch.testing.assert_close(norms, their_norms, rtol=1e-2, atol=0)
