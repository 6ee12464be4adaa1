"""The trunk's convolutions in 8 or 16 bits. Feature maps, skips and heads stay float32."""
