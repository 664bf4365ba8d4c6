"""WAV files, spectrograms and MFCCs."""


def wav_files(tf, t):
    file = tf.audio.encode_wav(t.uniform(5, 2) * 1.5, 8000)
    return file, [tf.audio.decode_wav(file, *wanted) for wanted in ((), (1, 3), (3, 7))]


def features(tf, t):
    clip = t.uniform(100, 1)
    power = tf.raw_ops.AudioSpectrogram(input=clip, window_size=50, stride=30, magnitude_squared=True)
    return [
        power,
        tf.raw_ops.AudioSpectrogram(input=clip[:20], window_size=8, stride=5),
        tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000),
        tf.raw_ops.Mfcc(
            spectrogram=power,
            sample_rate=t.feed(8000),
            upper_frequency_limit=3500,
            lower_frequency_limit=300,
            filterbank_channel_count=6,
            dct_coefficient_count=4,
        ),
    ]


def mistakes(tf, t):
    t.skip_names()
    whole = t.run(tf.audio.encode_wav(t.uniform(5, 1), 8000))
    files = (b"", b"sound.wav", whole[:30], whole[:-3], whole[:34] + b"\x08" + whole[35:])
    return [t.raises(lambda file=file: t.run(tf.audio.decode_wav(file))) for file in files]
