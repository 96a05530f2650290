"""SmolVLM, a small vision-language model that writes detailed captions and follows prompts."""
