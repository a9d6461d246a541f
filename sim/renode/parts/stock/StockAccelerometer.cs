// Stands between an I2C controller and one of Renode's accelerometers, and gives it the sample clock that it lacks.
// Its flag for new data and its FIFO's count follow that clock. The clock starts when the firmware first asks for data.
using System;
using System.Collections.Generic;
using System.Linq;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.I2C;
using Antmicro.Renode.Peripherals.Sensors;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public class StockAccelerometer : II2CPeripheral, ISensorPart
    {
        public StockAccelerometer(IMachine machine, II2CPeripheral chip)
        {
            (this.chip, Feed) = (chip, new Feed(chip, "acceleration"));
            sampler = new Sampler(machine, Sample);
            (data, status, readyBit, fifoCount) = chip switch
            {
                LSM9DS1_IMU => (0x28, new[] { 0x17, 0x27 }, 0x01, 0x2F),
                ADXL345 => (0x32, new[] { 0x30 }, 0x80, 0x39),
                _ => (0x2D, new[] { 0x1A }, 0x01, -1)
            };
            machine.MachineReset += _ => Reset();
            Reset();
        }

        public Feed Feed { get; }

        // The machine resets the chip itself.
        public void Reset()
        {
            sampler.Run(0);
            unread.Clear();
            Array.Clear(written);
            (written[0x2C], isAsked, hasPointer) = (0x0A, false, false); // the ADXL345 starts at 100 Hz
        }

        public void Write(byte[] bytes)
        {
            foreach(var value in bytes)
            {
                if(hasPointer)
                {
                    written[pointer++ & 0x7F] = value;
                }
                else
                {
                    (pointer, hasPointer, isShown) = (value & 0x7F, true, false);
                }
            }
            // The ADXL345 takes its sample when it is addressed.
            Prepare();
            chip.Write(bytes);
            sampler.Run(isAsked ? Rate : 0);
        }

        public byte[] Read(int count = 1)
        {
            var bytes = new byte[count];
            for(var i = 0; i < count; i++, pointer++, isShown = false)
            {
                Prepare();
                var value = chip.Read(1).FirstOrDefault();
                var waiting = sampler.Rate > 0 ? unread.Count : 1;
                bytes[i] = (byte)(status.Contains(pointer) ? value & ~readyBit | (waiting > 0 ? readyBit : 0) : pointer == fifoCount ? waiting : value);
            }
            hasPointer = false;
            return bytes;
        }

        public void FinishTransmission()
        {
            hasPointer = false;
            chip.FinishTransmission();
        }

        // If the firmware sets none, it is the file's; and if that has none, each read takes a row.
        private double Rate => chip switch
        {
            LSM9DS1_IMU when written[0x10] >> 5 != 0 => new[] { 0, 14.9, 59.5, 119, 238, 476, 952, 952 }[written[0x10] >> 5],
            LSM9DS1_IMU => new[] { Feed.Rate, 10, 50, 119, 238, 476, 952, 952 }[written[0x20] >> 5],
            ADXL345 => 3200.0 / (1 << 15 - (written[0x2C] & 15)),
            _ => (double)StockSensors.Get<decimal>(chip, "AccelerometerOutputDataRateHz")
        };

        private int Depth => chip switch
        {
            LSM9DS1_IMU when (written[0x23] & 0x02) != 0 && written[0x2E] >> 5 != 0 => 32,
            ADXL345 when written[0x38] >> 6 != 0 => 32,
            _ => 1
        };

        private void Sample(double seconds)
        {
            Feed.Unit = Feed.Resolution = chip switch
            {
                LSM9DS1_IMU => new[] { 2, 16, 4, 8 }[written[0x20] >> 3 & 3] / 32768.0,
                ADXL345 => ((written[0x31] & 0x08) != 0 ? 1 : 1 << (written[0x31] & 3)) / 256.0,
                _ => Convert.ToDouble(StockSensors.Get<object>(chip, "AccelerometerFullScaleRangeG")) / 32768
            };
            Feed.Advance(seconds, sampler.Rate);
            var bits = chip is not ADXL345 ? 16 : 10 + ((written[0x31] & 0x08) != 0 ? written[0x31] & 3 : 0);
            unread.Enqueue(Enumerable.Range(0, 3).Select(axis => Feed.Counts(axis, Feed.Resolution, bits) * Feed.Resolution).ToArray());
            for(; unread.Count > Depth; unread.Dequeue())
            {
                Feed.Lose(1);
            }
        }

        private void Prepare()
        {
            if(!isAsked && (pointer == data || pointer == fifoCount || status.Contains(pointer)))
            {
                isAsked = true;
                // Firmware that reads at the sensor's rate then comes halfway between two samples, and not on an edge.
                sampler.Run(Rate, elapsed: 0.5);
                Sample(Journal.Seconds - (Rate > 0 ? 0.5 / Rate : 0));
            }
            if(pointer != data || isShown)
            {
                return;
            }
            if(sampler.Rate == 0 && unread.Count == 0)
            {
                Sample(Journal.Seconds);
            }
            isShown = true;
            Show(shown = unread.Count > 0 ? unread.Dequeue() : shown);
            Feed.NoteRead();
        }

        private void Show(double[] g)
        {
            if(chip is ADXL345 adxl)
            {
                adxl.FeedSample((short)Math.Round(1024 * g[0]), (short)Math.Round(1024 * g[1]), (short)Math.Round(1024 * g[2]));
                return;
            }
            for(var axis = 0; axis < 3; axis++)
            {
                StockSensors.SetAxis(chip, axis, g[axis]);
            }
        }

        private int pointer;
        private bool hasPointer, isAsked, isShown;
        private double[] shown;
        private readonly II2CPeripheral chip;
        private readonly Sampler sampler;
        private readonly int data, readyBit, fifoCount;
        private readonly int[] status;
        private readonly byte[] written = new byte[128];
        private readonly Queue<double[]> unread = new Queue<double[]>();
    }
}
