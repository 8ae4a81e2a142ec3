# mypy: disable-error-code="import-not-found"
"""The text that voicefit and Piper's runtime both speak. Running this fetches their voice."""

SENTENCES = (
    "The kettle boiled, and the cat woke up.",
    "A cold wind came down from the hills, and the last boats turned back to land.",
    "Will you bring the blue cups when you come on Sunday?",
    "The train was late, so we walked home along the river and talked about the summer.",
    "Turn left at the bridge, then keep going until you reach the market.",
    "It rained all night, but the garden looked much better by lunch.",
    "She put the letter back in the box and shut the lid.",
    "Tomorrow will be bright and dry, with a light breeze from the west.",
)
REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def text_with(sentences: int) -> str:
    return " ".join(SENTENCES[:sentences])


def main() -> None:
    """Prints the voice's path in the Hugging Face cache."""
    from huggingface_hub import hf_hub_download

    hf_hub_download(REPOSITORY, f"{VOICE}.json")
    print(hf_hub_download(REPOSITORY, VOICE))


if __name__ == "__main__":
    main()
