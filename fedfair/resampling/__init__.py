"""Resamplers, one a file. Each is a subclass of `fedfair.data.dataset.Resampler`."""

RESAMPLERS = {
    "undersample": "fedfair.resampling.undersample:Undersample",
    "oversample": "fedfair.resampling.oversample:Oversample",
    "smote": "fedfair.resampling.smote:Smote",
    "svm-smote": "fedfair.resampling.svm_smote:SvmSmote",
    "vae": "fedfair.resampling.vae:Vae",
    "gan": "fedfair.resampling.gan:Gan",
}
