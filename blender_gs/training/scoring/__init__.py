"""Comparing renders of splats with photos: PSNR, SSIM and LPIPS."""
