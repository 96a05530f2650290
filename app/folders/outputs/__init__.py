"""Where a run's captions go. What is written is also the record from which a run resumes."""
