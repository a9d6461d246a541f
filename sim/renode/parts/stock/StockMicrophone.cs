// Drives Renode's PDM or I2S of the nRF52840 a buffer at a time. By themselves they hold a whole recording in memory, and
// deliver a whole number of buffers in each second.
using System;
using System.IO;
using Antmicro.Renode.Core;
using Antmicro.Renode.Core.Structure.Registers;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.Sound;
using Antmicro.Renode.Sound;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class StockMicrophone
    {
        public static Feed Of(IMachine machine, NRF52840_PDM pdm)
        {
            var microphone = new StockMicrophone(machine, pdm, "sampleThread", "samplePtr", "InputSamples", 2);
            microphone.prepare = () =>
            {
                pdm.SetInputFile(Empty(), NRF52840_PDM.Channel.Left);
                pdm.SetInputFile(Empty(), NRF52840_PDM.Channel.Right);
            };
            // It swaps each sample's bytes.
            microphone.put = (channel, value) => StockSensors.Get<PCMDecoder>(pdm, channel == 0 ? "decoderLeft" : "decoderRight").LoadSample((uint)(value >> 16 & 0xFF | value & 0xFF00));
            return microphone.feed;
        }

        public static Feed Of(IMachine machine, NRF52840_I2S i2s)
        {
            var microphone = new StockMicrophone(machine, i2s, "rxTxThread", "rxdPointer", "ProcessFrames", 4);
            microphone.prepare = () => i2s.InputFile = Empty();
            var word = new System.Collections.Generic.Stack<uint>();
            // It puts a word's first sample at the top, where the chip has the last.
            microphone.put = (_, value) =>
            {
                word.Push((uint)value << 8 >> 32 - (int)StockSensors.Get<uint>(i2s, "sampleWidth"));
                for(var isWhole = word.Count == microphone.SamplesPerItem; isWhole && word.Count > 0;)
                {
                    StockSensors.Get<PCMDecoder>(i2s, "decoder")?.LoadSample(word.Pop());
                }
            };
            return microphone.feed;
        }

        private StockMicrophone(IMachine machine, IBusPeripheral part, string thread, string pointer, string fill, int itemSize)
        {
            (this.part, this.thread, this.pointer, this.fill, this.itemSize) = (part, thread, pointer, fill, itemSize);
            feed = new Feed(part, "sound") { Unit = 1.0 / 32768, Resolution = 1.0 / 32768 };
            handover = new Handover(feed);
            sampler = new Sampler(machine, Fill);
            var afterWrite = new Alarm(machine, TakeOver);
            machine.SystemBus.SetHookBeforePeripheralWrite<uint>(part, (value, offset) =>
            {
                if(offset is Start or Stop && value != 0)
                {
                    isStarted = offset == Start;
                    prepare();
                }
                afterWrite.SetFromCpu(0);
                return value;
            });
            feed.Loaded += () => afterWrite.Set(0);
        }

        private static string Empty()
        {
            File.WriteAllBytes("empty.raw", new byte[0]);
            return "empty.raw";
        }

        private uint Items => (uint)StockSensors.Get<IValueRegisterField>(part, "maxSamplesCount").Value;

        private uint SamplesPerItem => part is NRF52840_I2S ? StockSensors.Get<uint>(part, "samplesPerDoubleWord") : 1;

        private uint Channels => StockSensors.Get<uint>(part, "numberOfChannels");

        private long Frames => Items * SamplesPerItem / Channels;

        private void TakeOver()
        {
            var own = StockSensors.Get<IManagedThread>(part, thread);
            own?.Stop();
            sampler.Run(isStarted && own != null ? StockSensors.Get<uint>(part, "sampleFrequency") / (double)Frames : 0);
        }

        private void Fill(double seconds)
        {
            var (frames, channels) = (Frames, Channels);
            var rate = (double)StockSensors.Get<uint>(part, "sampleFrequency");
            for(var left = frames - 1; left >= 0; left--)
            {
                feed.Advance(seconds - left / rate, rate);
                for(var channel = 0; channel < channels; channel++)
                {
                    put(channel, feed.Counts(channel, 1.0 / (1 << 23), 24));
                }
            }
            var end = StockSensors.Get<IValueRegisterField>(part, pointer).Value + Items * (ulong)itemSize;
            Traps.Master = part;
            StockSensors.Call(part, fill);
            Traps.Master = null;
            handover.Filled(end, Items * itemSize, frames);
        }

        private Action prepare;
        // Takes a channel, and a value of 24 bits.
        private Action<int, int> put;
        private bool isStarted;
        private readonly IBusPeripheral part;
        private readonly string thread, pointer, fill;
        private readonly int itemSize;
        private readonly Feed feed;
        private readonly Handover handover;
        private readonly Sampler sampler;

        private const long Start = 0, Stop = 4;
    }
}
