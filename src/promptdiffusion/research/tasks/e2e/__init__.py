"""The paper's Table 1 and record-to-text, on E2E."""
