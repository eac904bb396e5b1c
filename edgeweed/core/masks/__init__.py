"""Operations on boolean masks."""
